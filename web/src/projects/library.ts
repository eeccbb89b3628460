// All of the user's projects: those of the person who is signed in, which live on the server, and those that
// only this browser has. The latter are a visitor's, or from before projects were kept on the server.

import { computed, signal } from "@preact/signals";
import type { Keeper, Session } from "../api/session.ts";
import { counted } from "../lib/format.ts";
import { readStored, removeStored, writeStored } from "../lib/storage.ts";
import type { Notices } from "../ui/notices.ts";
import { deleteProject, listProjects, loadProject, type Stored } from "./database.ts";
import { inheritedId, type Project, type ProjectSummary, studentOf } from "./project.ts";
import { storeLeftovers } from "./saver.ts";
import { Cache, eraseCache } from "./sync/cache.ts";
import { edited } from "./sync/entry.ts";
import { dropLeftovers, takeLeftovers } from "./sync/leftovers.ts";
import { isOffline, refusalNews } from "./sync/news.ts";
import { Synced } from "./sync/synced.ts";

const SIGN_OUT_MS = 8000;

export interface Kept {
  project: Project;
  /** If only this browser has it. */
  inBrowser?: Stored;
}

/** Why the server lacks some changes. While it is "offline", the cache has them and nothing need be done. */
export interface Trouble {
  kind: "offline" | "refused";
  /** The id of the project that has them. */
  project: string;
  text: string;
}

const declinedKey = (person: string) => `not-moved.${person}`;

export class Library implements Keeper {
  readonly synced = signal<Synced>();
  /** The id of the project that was deleted last. */
  readonly deleted = signal<string>();
  /** The id of the project that was moved to the server last. */
  readonly moved = signal<string>();
  private readonly stored = signal<readonly ProjectSummary[]>([]);
  private readonly hasLeftovers = storeLeftovers().catch(() => {});
  private movingLessons: Promise<unknown> = Promise.resolve();

  /** Newest first. A student's copy of a lesson is shown to nobody else. */
  readonly inBrowser = computed(() => this.stored.value.filter(({ id }) => this.mayOpen(id)));

  readonly trouble = computed((): Trouble | undefined => {
    const synced = this.synced.value;
    const troubles = (synced?.unsaved.value ?? []).flatMap(({ id, name, failure }): Trouble[] => {
      if (failure === undefined) return [];
      const isCached = !synced?.cache.detached.has(id);
      const kind = isCached && isOffline(failure) ? "offline" : "refused";
      return [{ kind, project: id, text: refusalNews(name, failure, isCached) }];
    });
    return troubles.find(({ kind }) => kind === "refused") ?? troubles[0];
  });

  constructor(
    private readonly session: Session,
    private readonly notices: Notices,
  ) {
    session.keepers.push(this);
    session.person.subscribe((person) => person && this.welcome(person.id));
    addEventListener("focus", () => void this.list());
    const refusal = computed(() => (this.trouble.value?.kind === "refused" ? this.trouble.value.text : ""));
    refusal.subscribe((text) => (text ? notices.show("refused", text) : notices.dismiss("refused")));
    this.inBrowser.subscribe(({ length }) => length === 0 && notices.dismiss("move"));
  }

  /** Resolves when it is known whose projects these are. */
  async ready(): Promise<void> {
    await Promise.all([this.session.known(), this.list()]);
  }

  /** Looks again at what only this browser has. */
  async list(): Promise<void> {
    await this.hasLeftovers;
    this.stored.value = await listProjects().catch(() => this.stored.value);
  }

  async load(id: string): Promise<Kept | undefined> {
    await (studentOf(id) ? this.movingLessons : this.hasLeftovers);
    const inBrowser = this.mayOpen(id) ? await loadProject(id).catch(() => undefined) : undefined;
    if (inBrowser) return { project: inBrowser.project, inBrowser };
    const project = await this.synced.value?.load(id);
    return project && { project };
  }

  async delete(id: string): Promise<void> {
    const isInBrowser = this.inBrowser.value.some((each) => each.id === id);
    await (isInBrowser ? deleteProject(id) : this.synced.value?.delete(id));
    this.deleted.value = id;
    await this.list();
  }

  /** The browser's own copy goes only once the server has acknowledged the project. */
  async move(id: string): Promise<void> {
    const [synced, stored] = [this.synced.value, await loadProject(id)];
    if (!synced || !stored) return;
    await synced.adopt(stored.project, stored.savedAt);
    await deleteProject(id, stored.revision);
    this.moved.value = id;
    void synced.catchUp();
    await this.list();
  }

  /** The offer to move projects is not made again, but stays in the gallery. */
  declineMoving(): void {
    const person = this.synced.value?.person;
    if (person) writeStored("localStorage", declinedKey(person), true);
    this.notices.dismiss("move");
  }

  async settle(): Promise<number> {
    const synced = this.synced.value;
    if (!synced) return 0;
    const saving = Promise.all([synced.catchUp(), this.moveLessons(synced.person)]);
    await Promise.race([saving, new Promise((done) => setTimeout(done, SIGN_OUT_MS))]);
    return synced.unsaved.value.length + this.lessonsOf(synced.person).length;
  }

  async handOver(heir: string): Promise<void> {
    const synced = this.synced.value;
    if (!synced) return;
    const inherited = new Cache(heir);
    await synced.catchUp();
    for (const old of synced.cache.summaries.value.keys()) {
      const entry = await synced.update(old, (entry) => ({ entry }));
      if (!entry) continue;
      const id = inheritedId(old);
      const project = { ...entry.project, id };
      await inherited.update(id, (there) => edited(there, { seen: undefined, project, at: entry.editedAt }));
    }
    if (inherited.detached.size > 0) throw new Error("This browser's storage is full.");
  }

  async wipe(person: string, { keepUnsaved }: { keepUnsaved: boolean }): Promise<void> {
    if (this.synced.value?.person === person) this.synced.value.stop();
    if (keepUnsaved) {
      const cache = new Cache(person);
      await takeLeftovers(person, (id, change) => cache.update(id, change));
      return eraseCache(person, { keepUnsaved });
    }
    dropLeftovers(person);
    removeStored("localStorage", declinedKey(person));
    await Promise.all([eraseCache(person, { keepUnsaved }), this.list()]);
    for (const { id } of this.lessonsOf(person)) await deleteProject(id);
  }

  private welcome(person: string): void {
    if (this.synced.peek()?.person === person) return;
    this.synced.peek()?.stop();
    this.synced.value = new Synced(person, this.session, (news) => this.notices.show("merged", news));
    this.movingLessons = this.moveLessons(person).then(() => {
      const count = this.inBrowser.value.length;
      if (count === 0 || readStored("localStorage", declinedKey(person))) return;
      const text = `This browser has ${counted(count, "project")} that the server does not. Move yours there, to have them on any computer.`;
      this.notices.show("move", text);
    });
  }

  /** These are provably the student's own, so nobody is asked. One that fails stays, and is listed for them. */
  private async moveLessons(person: string): Promise<void> {
    await this.list();
    for (const { id } of this.lessonsOf(person)) await this.move(id).catch(() => {});
  }

  private lessonsOf(person: string): ProjectSummary[] {
    return this.stored.peek().filter(({ id }) => studentOf(id) === person);
  }

  private mayOpen(id: string): boolean {
    return [undefined, this.synced.value?.person].includes(studentOf(id));
  }
}
