// Brings one person's runs in this browser and on the server into step. Any number of tabs and computers may do so
// at once, and any request may be repeated: only the tab that made a run writes its lines, under a rising sequence,
// the last name or tick wins, and the server remembers what was deleted.

import { ask, request, ServerError } from "../../api/client.ts";
import { toBase64 } from "../../lib/bytes.ts";
import { isProblem } from "../../projects/sync/remote.ts";
import type { Synced } from "../../projects/sync/synced.ts";
import type * as Rest from "../../protocol/rest.ts";
import { headerOf, packed, summaryOf, unpacked } from "./record.ts";
import * as store from "./store.ts";

const RETRY_MS = 15_000;
const MAX_CONTENT_BYTES = 32 * 2 ** 20;
const GONE = [404, 410];

interface Listener {
  /** The place of the runs that this tab shows. */
  open(): store.Place | undefined;
  /** The store may have changed. `failure` is why the server still lacks something. */
  exchanged(failure: unknown): void;
}

export class RunSync {
  private turn: Promise<unknown> = Promise.resolve();
  private next: { due: number; timer: ReturnType<typeof setTimeout> } | undefined;
  private hasTidied = false;
  private isStopped = false;

  constructor(
    private readonly projects: Synced,
    private readonly listener: Listener,
  ) {}

  /** Nothing is sent or written after this. */
  stop(): void {
    this.isStopped = true;
  }

  /** A later call does not put it off. */
  soon(delay = 0): void {
    const due = performance.now() + delay;
    if (this.isStopped || (this.next && this.next.due <= due)) return;
    clearTimeout(this.next?.timer);
    this.next = { due, timer: setTimeout(() => void this.now(), delay) };
  }

  /**
   * Sends all that is unsent, and takes the open project's news. Says whether the server has everything.
   * With `isLast` it asks about every project that has lines here, since a restored server may have lost some.
   */
  now(isLast = false): Promise<boolean> {
    return this.inTurn(async () => {
      clearTimeout(this.next?.timer);
      this.next = undefined;
      let failure: unknown;
      for (const project of await this.dueProjects(isLast).catch(() => [])) {
        await this.exchange(project).catch((error) => (failure ??= error));
      }
      if (this.isStopped) return false;
      const isUnsent = failure && (await this.headers().catch(() => [])).some(isUnsentRun);
      this.listener.exchanged(isUnsent ? failure : undefined);
      if (isUnsent && !isRefusal(failure)) this.soon(RETRY_MS);
      return !failure;
    });
  }

  /** The lines and the code of a run that was made in another browser. */
  fetch(key: store.Key): Promise<store.Content> {
    return this.inTurn(async () => {
      const { header } = await store.inTurn(() => store.readRun(key));
      this.check();
      return unpacked(await (await request(pathOf(header?.from ?? key[1], key[2]))).blob());
    });
  }

  /** The open one, those with something unsent, and once those that were deleted on another computer. */
  private async dueProjects(isLast: boolean): Promise<Set<string>> {
    const { person } = this.projects;
    const all = await this.headers();
    let deleted: string[] = [];
    if (!this.hasTidied && all.length > 0) {
      deleted = (await this.ask<Rest.ProjectList>("GET", "projects").catch(() => undefined))?.deleted ?? [];
    }
    this.hasTidied = true;
    const due = all
      .filter((run) => isUnsentRun(run) || deleted.includes(run.key[1]) || (isLast && run.header.isHeld))
      .map(({ key }) => key);
    const places = [this.listener.open(), ...due];
    return new Set(places.flatMap((place) => (place?.[0] === person ? place[1] : [])));
  }

  private async exchange(project: string): Promise<void> {
    const place: store.Place = [this.projects.person, project];
    try {
      for (const { key, header } of await this.headers(place)) await this.sendChanges(key, header);
      for (const key of await this.takeNews(place)) await this.sendLines(key);
    } catch (error) {
      // An edit beats a deletion, so a project that has one is about to be there again.
      const isEdited = this.projects.unsaved.peek().some(({ id }) => id === project);
      if (!isProblem(error, "project-deleted") || isEdited) throw error;
      await store.inTurn(() => store.eraseRuns(place));
    }
  }

  /** A run that the server does not have takes its name and its tick along with its lines. */
  private async sendChanges(key: store.Key, { edit, from, isDeleted }: store.Header): Promise<void> {
    const [, project, id] = key;
    if (isDeleted) {
      for (const each of from ? [from, project] : [project]) await this.ask("DELETE", pathOf(each, id));
      return this.change([[key, () => undefined]]);
    }
    if (!edit && !from) return;
    if (from) await this.ask("PATCH", pathOf(from, id), { project }).catch(unlessGone);
    if (edit) await this.ask("PATCH", pathOf(project, id), edit).catch(unlessGone);
    const isSame = (run: store.Header) => JSON.stringify(run.edit) === JSON.stringify(edit);
    await this.change([
      [key, (run) => run && { ...run, from: undefined, edit: isSame(run) ? undefined : run.edit }],
    ]);
  }

  /** Gives the runs whose lines the server lacks, as it does after a backup is restored. */
  private async takeNews(place: store.Place): Promise<store.Key[]> {
    const seen = new Map((await this.headers(place)).map(({ header }) => [header.id, header]));
    const { runs, deleted } = await this.ask<Rest.KeptRunList>("GET", pathOf(place[1]));
    const listed = new Map(runs.map((run) => [run.id, run]));
    const newsOf = (id: string): store.Change => {
      const there = listed.get(id);
      if (deleted.includes(id)) return () => undefined;
      return (run) => withNews(run, seen.get(id), there);
    };
    const ids = new Set([...seen.keys(), ...listed.keys()]);
    await this.change(Array.from(ids, (id) => [[...place, id], newsOf(id)]));
    const unsent = (await this.headers(place)).filter(({ header }) => store.hasUnsentLines(header));
    // The smallest first, since a refusal ends the round.
    return unsent.sort((one, other) => one.header.bytes - other.header.bytes).map(({ key }) => key);
  }

  private async sendLines(key: store.Key): Promise<void> {
    const { header, content } = await store.inTurn(() => store.readRun(key));
    if (!header || !content) return;
    const { sequence, name, tick } = header;
    const bytes = await packed(content);
    if (bytes.length > MAX_CONTENT_BYTES)
      throw new ServerError("server", "A run's lines and code may take 32 MiB.", 413);
    const body = { sequence, name, tick, summary: summaryOf(header), content: toBase64(bytes) };
    try {
      await this.ask("PUT", pathOf(key[1], key[2]), body);
    } catch (error) {
      if (!isProblem(error, "run-deleted")) throw error;
      return this.change([[key, () => undefined]]);
    }
    await this.change([[key, (run) => run && { ...run, sent: Math.max(run.sent, sequence) }]]);
  }

  private headers(start: store.Place | [string] = [this.projects.person]) {
    return store.inTurn(() => store.readHeaders(start));
  }

  private change(changes: readonly (readonly [store.Key, store.Change])[]): Promise<void> {
    return store.inTurn(async () => {
      this.check();
      await store.changeRuns(changes);
    });
  }

  private async ask<Answer = undefined>(method: string, path: string, body?: object): Promise<Answer> {
    this.check();
    return ask<Answer>(method, path, body);
  }

  /** No request is made with another person's token. */
  private check(): void {
    if (this.isStopped || this.projects.isStopped) throw new Error("You are no longer signed in.");
  }

  private inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const done = this.turn.then(work);
    this.turn = done.catch(() => {});
    return done;
  }
}

/** `seen` is the run as it was here when the server was asked. What has happened to it since is newer. */
export function withNews(
  run: store.Header | undefined,
  seen: store.Header | undefined,
  there: Rest.ListedKeptRun | undefined,
): store.Header | undefined {
  if (!run) return seen || !there ? undefined : headerOf(there);
  if (!seen || run.isDeleted || run.from) return run;
  if (!there) return run.isHeld ? { ...run, sent: 0 } : undefined;
  const isEdited = run.edit || seen.edit || run.name !== seen.name || run.tick !== seen.tick;
  const { name, tick } = isEdited ? run : { name: there.name, tick: there.tick ?? undefined };
  const isCurrent = there.sequence === run.sent && name === run.name && tick === run.tick;
  if (isCurrent) return run;
  const newest = run.isHeld ? { ...run, sent: there.sequence } : (headerOf(there) ?? run);
  return { ...newest, name, tick, edit: run.edit };
}

/** The server has answered, and will say the same until something changes. */
export function isRefusal(error: unknown): boolean {
  return error instanceof ServerError && [413, 422, 507].includes(error.status);
}

const isUnsentRun = ({ header }: { header: store.Header }) => store.isUnsent(header);

const pathOf = (project: string, id?: string) => `projects/${project}/runs${id ? `/${id}` : ""}`;

function unlessGone(error: unknown): void {
  if (!(error instanceof ServerError && GONE.includes(error.status))) throw error;
}
