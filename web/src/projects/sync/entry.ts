// What a browser knows of one of a person's projects, and each way in which that can change. Nothing here
// does I/O. All of a browser's tabs share the entry, and change it one transaction at a time.

import { randomId } from "../../lib/ids.ts";
import type { Project } from "../project.ts";
import { type Clash, isSame, merge } from "./merge.ts";

/** By this much another place's save must be newer to keep a name, since the two clocks may differ. */
const CLOCK_SLACK_MS = 60_000;

/** A project as the server has, or once had, it. */
export interface Snapshot {
  revision: string;
  /** In seconds, by the server's clock. */
  saved: number;
  writer: string;
  sequence: number;
  project: Project;
  /** By path. */
  hashes: ReadonlyMap<string, string>;
}

export interface Entry {
  project: Project;
  editedAt: number;
  /** The latest of the server's versions that `project` takes in. */
  base: Snapshot | null;
  /** Names this entry to the server, which takes its saves in the order of their sequence. */
  writer: string;
  /** Of the last save that was sent. It is even: the odd number after it is for a closing page. */
  sequence: number;
  /** Of the last save whose fate is known. */
  settled: number;
  /** What the history should call the next save. */
  label: string | null;
}

export interface Changed {
  entry: Entry | undefined;
  clashes?: Clash[];
}

export function newEntry(project: Project, editedAt: number, base: Snapshot | null = null): Entry {
  return { project, editedAt, base, writer: randomId(), sequence: 0, settled: 0, label: null };
}

/** An unanswered save counts, since the server may have an edit from it that was then undone here. */
export function isUnsaved({ project, base, sequence, settled }: Entry): boolean {
  return !base || sequence > settled || !isSame(project, base.project);
}

export interface Edit {
  /** The entry's project as the tab last saw it. */
  seen: Project | undefined;
  project: Project;
  at: number;
  label?: string;
}

export function edited(entry: Entry | undefined, { seen, project: mine, at, label }: Edit): Changed {
  if (!entry) return { entry: newEntry(mine, at) };
  const { project, clashes } = merge(seen, mine, entry.project);
  const editedAt = Math.max(at, entry.editedAt);
  return { entry: { ...entry, project, editedAt, label: label ?? entry.label }, clashes };
}

export function sending(entry: Entry): Entry {
  return { ...entry, sequence: entry.sequence + 2 };
}

export function acknowledged(entry: Entry, sent: Entry, base: Snapshot): Entry {
  return { ...entry, base, settled: sent.sequence, label: entry.label === sent.label ? null : entry.label };
}

/** Takes in the server's `head`. In a clash the newer work keeps the name. */
export function caughtUp(entry: Entry, head: Snapshot, ancestor: Project | undefined): Changed {
  const { project, clashes } =
    head.saved * 1000 > entry.editedAt + CLOCK_SLACK_MS
      ? merge(ancestor, head.project, entry.project)
      : merge(ancestor, entry.project, head.project);
  // A closing page's odd number must not come again. Once another writer has saved, the server refuses all
  // that is still on its way from here.
  const settled = head.writer === entry.writer ? head.sequence + (head.sequence % 2) : entry.sequence;
  const sequence = Math.max(entry.sequence, settled);
  const label = isSame(project, head.project) ? null : entry.label;
  return { entry: { ...entry, project, base: head, sequence, settled, label }, clashes };
}

/** An answer from the server counts only if no other tab has taken in another since it was asked for. */
export function hasSameBase(a: Entry | undefined, b: Entry | undefined): boolean {
  return a?.writer === b?.writer && a?.base?.revision === b?.base?.revision;
}
