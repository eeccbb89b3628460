// Keeps a tab's open project and its entry in step. Each edit goes to the cache at once, and what other tabs
// and the server have put there comes back, merged with whatever was typed in the meantime.

import { randomId } from "../../lib/ids.ts";
import type { Project } from "../project.ts";
import type { Saver } from "../saver.ts";
import { type Entry, edited, isUnsaved } from "./entry.ts";
import { canBeLeft, dropLeftovers, leave, type Unwritten } from "./leftovers.ts";
import { isSame, merge } from "./merge.ts";
import { clashNews } from "./news.ts";
import { partingBody } from "./remote.ts";
import type { Synced } from "./synced.ts";

export interface SyncedEvents {
  /** The cache has every edit. */
  saved(): void;
  /** The project as it is now, with changes from another place. */
  received(project: Project): void;
  deleted(): void;
}

export class SyncedSaver implements Saver {
  private readonly tab = randomId();
  private writing: Project | undefined;
  private label: string | undefined;
  private turn: Promise<void> = Promise.resolve();
  private isClosed = false;

  /** `seen` is the cache's version that `project` began as. They are one object while nothing is unwritten. */
  constructor(
    readonly synced: Synced,
    private project: Project,
    private seen: Project | undefined,
    private readonly events: SyncedEvents,
  ) {
    synced.watched = { id: project.id, onChange: () => void this.settle() };
    if (seen) void this.settle();
  }

  /** An edit that the server has refused, or not yet got, still counts as kept while the cache has it. */
  get hasUnsaved(): boolean {
    return this.project !== this.seen && !this.synced.isStopped;
  }

  get isAtRisk(): boolean {
    const { synced } = this;
    const entry = this.latest();
    if (!entry || !isUnsaved(entry)) return false;
    if (!this.canLeave()) return true;
    // While saving fails, the user knows that already, and staying would not help.
    const isFailing = synced.unsaved.value.some(({ id, failure }) => id === this.project.id && failure);
    return !isFailing && !partingBody(entry);
  }

  save(project: Project, label?: string): void {
    this.project = project;
    this.label = label ?? this.label;
    void this.settle();
  }

  settle(): Promise<void> {
    // Only a closed cache fails, once its person has signed out.
    this.turn = this.turn.then(() => this.writeAll()).catch(() => {});
    return this.turn;
  }

  /** Resolves when the server has the latest edit. */
  async store(): Promise<void> {
    await this.settle();
    await this.synced.sync(this.project.id);
  }

  close(): Promise<void> {
    this.isClosed = true;
    this.synced.watched = undefined;
    return this.turn;
  }

  leaveUnsaved(): void {
    const { synced, project } = this;
    const entry = this.latest();
    if (!entry) return;
    if (this.hasUnsaved && this.canLeave()) leave(synced.person, this.tab, this.unwritten());
    if (isUnsaved(entry)) synced.remote(project.id).saveInParting(entry);
  }

  private canLeave(): boolean {
    return !this.synced.cache.detached.has(this.project.id) && canBeLeft(this.unwritten());
  }

  private unwritten(): Unwritten {
    return { seen: this.seen, writing: this.writing, project: this.project };
  }

  /** The entry as it will be once the cache has every edit. */
  private latest(): Entry | undefined {
    if (this.isClosed || this.synced.isStopped) return undefined;
    const { seen, project, label } = this;
    const entry = this.synced.cache.peek(project.id);
    return this.hasUnsaved ? edited(entry, { seen, project, label, at: Date.now() }).entry : entry;
  }

  private async writeAll(): Promise<void> {
    while (!this.isClosed) {
      await this.write();
      if (!this.hasUnsaved) return;
    }
  }

  private async write(): Promise<void> {
    const { synced, project, seen, label } = this;
    const isEdit = project !== seen;
    [this.writing, this.label] = [project, undefined];
    const entry = await synced.update(project.id, (entry) =>
      isEdit ? edited(entry, { seen, project, label, at: Date.now() }) : { entry },
    );
    [this.writing, this.seen] = [undefined, entry?.project ?? project]; // only a new edit undoes a deletion
    if (isEdit) synced.saveSoon(project.id);
    if (this.isClosed) return;

    const typed = this.project;
    if (!entry) return typed === project ? this.events.deleted() : undefined;
    const merged = typed === project ? undefined : merge(project, typed, entry.project);
    this.project = merged?.project ?? entry.project;
    if (merged?.clashes.length) synced.announce(clashNews(typed, merged.clashes));
    if (!isSame(typed, this.project)) this.events.received(this.project);
    if (this.hasUnsaved) return;
    if (isEdit) dropLeftovers(synced.person, this.tab);
    this.events.saved();
  }
}
