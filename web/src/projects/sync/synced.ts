// One person's projects on the server, with the cache in front. It decides when each is exchanged: a second
// after an edit, when the user comes back to the tab, and again after a failure.

import { computed, signal } from "@preact/signals";
import { ask, ServerError } from "../../api/client.ts";
import type { Session } from "../../api/session.ts";
import type * as Rest from "../../protocol/rest.ts";
import type { Project, ProjectSummary } from "../project.ts";
import { Cache } from "./cache.ts";
import { type Changed, type Entry, newEntry } from "./entry.ts";
import { exchange, type Update } from "./exchange.ts";
import { takeLeftovers } from "./leftovers.ts";
import { clashNews, lossNews } from "./news.ts";
import { isProblem, RemoteProject } from "./remote.ts";

const SAVE_MS = 1000;
/** After a failure, and for an edit whose own tab may have closed. */
const RETRY_MS = 5000;
const LOOK_MS = 30_000;
/** A cached project opens after this long, and takes the server's news when they come. */
const OPENING_MS = 3000;

/** What one tab tells the others: that an entry has changed, or a sentence for the user. */
type Message = { id: string } | { news: string };

export class Synced {
  readonly cache: Cache;
  /** Why the last exchange failed, by project. */
  private readonly failures = signal<ReadonlyMap<string, unknown>>(new Map());
  private readonly listed = signal<readonly Rest.ListedProject[]>([]);
  private readonly turns = new Map<string, Promise<unknown>>();
  private readonly timers = new Map<string, { due: number; timer: ReturnType<typeof setTimeout> }>();
  private readonly stopping = new AbortController();
  private readonly channel: BroadcastChannel;
  /** The project that this tab has open. */
  watched: { id: string; onChange(): void } | undefined;

  /** Newest first. */
  readonly projects = computed((): ProjectSummary[] => {
    const listed = this.listed.value.map(({ id, name, saved }) => ({ id, name, savedAt: saved * 1000 }));
    const all = new Map([...listed, ...this.cache.summaries.value.values()].map((each) => [each.id, each]));
    return [...all.values()].sort((a, b) => b.savedAt - a.savedAt);
  });

  /** Those with changes that the server lacks, each with the reason if a try has failed. */
  readonly unsaved = computed(() =>
    [...this.cache.summaries.value.values()]
      .filter(({ isUnsaved }) => isUnsaved)
      .map(({ id, name }) => ({ id, name, failure: this.failures.value.get(id) })),
  );

  constructor(
    readonly person: string,
    private readonly session: Session,
    private readonly tell: (news: string) => void,
  ) {
    this.cache = new Cache(person);
    this.channel = new BroadcastChannel(`torchyard-cache-${person}`);
    this.channel.onmessage = ({ data }: MessageEvent<Message>) => void this.hear(data);
    const { signal } = this.stopping;
    const look = () => void this.catchUp();
    for (const event of ["focus", "online", "visibilitychange"]) addEventListener(event, look, { signal });
    const looking = setInterval(() => document.hidden || look(), LOOK_MS);
    signal.onabort = () => clearInterval(looking);
    look();
  }

  get isStopped(): boolean {
    return this.stopping.signal.aborted;
  }

  stop(): void {
    this.stopping.abort();
    this.channel.close();
    this.cache.close();
    this.listed.value = [];
  }

  /** No request is made with another person's token. */
  remote(id: string): RemoteProject {
    return new RemoteProject(id, { check: () => this.checkPerson() });
  }

  /** The newest version that can be had. Throws if there is none here, and the server cannot say. */
  async load(id: string): Promise<Project | undefined> {
    await this.cache.refresh(id);
    const news = this.sync(id, true);
    if (!this.cache.summaries.value.has(id)) await news;
    else await Promise.race([news.catch(() => {}), new Promise((done) => setTimeout(done, OPENING_MS))]);
    return (await this.update(id, (entry) => ({ entry })))?.project;
  }

  /** Changes an entry, and tells all whom that concerns. */
  readonly update = async (
    id: string,
    change: (entry: Entry | undefined) => Changed,
  ): Promise<Entry | undefined> => {
    const { entry, clashes, isWritten } = await this.cache.update(id, change);
    if (isWritten) this.channel.postMessage({ id } satisfies Message);
    if (entry && clashes?.length) this.announce(clashNews(entry.project, clashes));
    return entry;
  };

  announce(news: string): void {
    this.tell(news);
    this.channel.postMessage({ news } satisfies Message);
  }

  /** Later edits do not put the save off. */
  saveSoon(id: string, delay = this.failures.peek().has(id) ? RETRY_MS : SAVE_MS): void {
    const [due, set] = [performance.now() + delay, this.timers.get(id)];
    if (this.isStopped || (set && set.due <= due)) return;
    clearTimeout(set?.timer);
    const timer = setTimeout(() => {
      this.timers.delete(id);
      this.sync(id).catch(() => {});
    }, delay);
    this.timers.set(id, { due, timer });
  }

  /** Resolves when the server has all that the cache holds of the project. */
  sync(id: string, wantsNews = false): Promise<void> {
    return this.inTurn(id, async () => {
      const update: Update = async (change) => {
        const entry = await this.update(id, change);
        if (this.watched?.id === id) this.watched.onChange();
        return entry;
      };
      try {
        await takeLeftovers(this.person, this.update);
        await this.exchange(id, update, wantsNews);
        this.noteFailure(id, undefined);
      } catch (error) {
        if (this.isUnsaved(id)) this.noteFailure(id, error);
        throw error;
      } finally {
        if (this.isUnsaved(id)) this.saveSoon(id);
        if (this.watched?.id !== id) this.cache.release(id);
      }
    });
  }

  /** Sends what is unsaved, and takes what is new, for every project in the cache. Never fails. */
  async catchUp(): Promise<void> {
    await takeLeftovers(this.person, this.update).catch(() => {});
    await this.cache.refresh();
    const saving = this.unsaved.value.map(({ id }) => this.sync(id).catch(() => {}));
    try {
      this.checkPerson();
      const { projects } = await ask<Rest.ProjectList>("GET", "projects");
      this.checkPerson();
      this.listed.value = projects;
      const revisions = new Map(projects.map(({ id, revision }) => [id, revision]));
      for (const { id, revision, isUnsaved } of this.cache.summaries.value.values()) {
        if (!isUnsaved && revision !== revisions.get(id)) await this.sync(id, true).catch(() => {});
      }
    } catch {
      // What is unsaved shows its own failure, and the rest can wait.
    }
    await Promise.all(saving);
  }

  /** Resolves when the server has a project that was kept elsewhere, merged with any of the same id. */
  async adopt(project: Project, editedAt: number): Promise<void> {
    let entry: Entry | undefined = newEntry(project, editedAt);
    const update: Update = async (change) => {
      const changed = change(entry);
      if (changed.clashes?.length) this.announce(clashNews(project, changed.clashes));
      entry = changed.entry;
      return entry;
    };
    await this.exchange(project.id, update, false);
  }

  /** Throws if the server cannot be reached, or has a version that this browser has not seen. */
  delete(id: string): Promise<void> {
    return this.inTurn(id, async () => {
      const known = this.cache.summaries.value.get(id) ?? this.listed.value.find((each) => each.id === id);
      try {
        await this.remote(id).delete(known?.revision);
      } catch (error) {
        if (!isProblem(error, "conflict")) throw error;
        void this.catchUp();
        throw new Error(`“${known?.name}” has just been changed in another place, so it was not deleted.`);
      }
      this.listed.value = this.listed.value.filter((each) => each.id !== id);
      await this.update(id, () => ({ entry: undefined }));
      this.noteFailure(id, undefined);
    });
  }

  private exchange(id: string, update: Update, wantsNews: boolean): Promise<void> {
    const onLost = (paths: string[]) => this.announce(lossNews(paths));
    return exchange({ update, remote: this.remote(id), onLost }, wantsNews);
  }

  private async hear(message: Message): Promise<void> {
    if ("news" in message) return this.tell(message.news);
    const { id } = message;
    if (this.watched?.id === id) this.watched.onChange();
    await this.cache.refresh(id);
    if (this.isUnsaved(id)) this.saveSoon(id, RETRY_MS);
    else this.noteFailure(id, undefined);
  }

  private isUnsaved(id: string): boolean {
    return this.cache.summaries.peek().get(id)?.isUnsaved ?? false;
  }

  private noteFailure(id: string, error: unknown): void {
    const failures = new Map(this.failures.peek());
    if (error === undefined) failures.delete(id);
    else failures.set(id, error);
    this.failures.value = failures;
  }

  private inTurn(id: string, work: () => Promise<void>): Promise<void> {
    const turn = (this.turns.get(id) ?? Promise.resolve()).then(work);
    this.turns.set(
      id,
      turn.catch(() => {}),
    );
    return turn;
  }

  private checkPerson(): void {
    if (this.isStopped || this.session.person.peek()?.id !== this.person) {
      throw new ServerError("token", "You are no longer signed in.");
    }
  }
}
