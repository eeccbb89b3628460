// Brings an entry and the server into step. Any number of tabs and computers may do so at once, and any request
// or answer may be lost or late. The cache and the server are arguments, so tests can play all of that.

import type { ProjectVersion } from "../../protocol/rest.ts";
import type { Project } from "../project.ts";
import {
  acknowledged,
  type Changed,
  caughtUp,
  type Entry,
  hasSameBase,
  isUnsaved,
  newEntry,
  type Snapshot,
  sending,
} from "./entry.ts";

const MAX_ROUNDS = 10;

/** Changes the entry in one transaction, and gives what it has become. */
export type Update = (change: (entry: Entry | undefined) => Changed) => Promise<Entry | undefined>;

/** One project on the server. A read gives "changed" if a later save took away what it was reading. */
export interface Remote {
  /** The contents in `known` need not be fetched again. */
  head(known: Snapshot | null): Promise<Snapshot | "absent" | "deleted" | "changed">;
  version(number: number, known: Snapshot): Promise<Snapshot | "changed">;
  /** Newest first. */
  versions(): AsyncIterable<Pick<ProjectVersion, "number" | "saved" | "writer">>;
  /** `lost` are the paths of large files that neither the server nor this browser holds. */
  save(entry: Entry): Promise<Snapshot | "conflict" | { lost: string[] }>;
}

export interface Exchange {
  update: Update;
  remote: Remote;
  onLost(paths: string[]): void;
}

/** Resolves when the server has all that the entry held at the call. `wantsNews` also asks what is new there. */
export async function exchange(parts: Exchange, wantsNews: boolean): Promise<void> {
  let mustPull = wantsNews;
  for (let round = 0; round < MAX_ROUNDS; round++) {
    if (mustPull && !(await pull(parts))) continue;
    if (await push(parts)) return;
    mustPull = true;
  }
  throw new Error("This project keeps being changed in another place.");
}

async function push({ update, remote, onLost }: Exchange): Promise<boolean> {
  const sent = await update((entry) => ({ entry: entry && isUnsaved(entry) ? sending(entry) : entry }));
  if (!sent || !isUnsaved(sent)) return true;
  const answer = await remote.save(sent);
  if (answer === "conflict") return false;
  if ("lost" in answer) {
    const lost = sent.project.files.filter(({ path }) => answer.lost.includes(path));
    await update((entry) => {
      const files = entry?.project.files.filter((file) => !lost.includes(file)) ?? [];
      return { entry: entry && { ...entry, project: { ...entry.project, files } } };
    });
    onLost(answer.lost);
    return false;
  }
  await update((entry) => ({
    entry: entry && hasSameBase(entry, sent) ? acknowledged(entry, sent, answer) : entry,
  }));
  return true;
}

async function pull({ update, remote }: Exchange): Promise<boolean> {
  const asked = await update((entry) => ({ entry }));
  const head = await remote.head(asked?.base ?? null);
  if (head === "changed") return false;
  const isNews = typeof head !== "string" && head.revision !== asked?.base?.revision;
  const ancestor = isNews && asked ? await commonAncestor(asked, head, remote) : undefined;
  if (ancestor === "changed") return false;

  let isTaken = false;
  await update((entry) => {
    isTaken = hasSameBase(entry, asked);
    if (!isTaken) return { entry };
    if (typeof head !== "string") {
      if (!entry) return { entry: newEntry(head.project, head.saved * 1000, head) };
      return isNews ? caughtUp(entry, head, ancestor) : { entry };
    }
    // A server that has never heard of the project is a new or a restored one. An edit beats a deletion.
    const isKept = entry && (head === "absent" || isUnsaved(entry));
    return { entry: isKept ? { ...entry, base: null } : undefined };
  });
  return isTaken;
}

/** The latest version that both the entry and `head` take in. Usually that is the entry's base. */
async function commonAncestor(
  { base, writer }: Entry,
  head: Snapshot,
  remote: Remote,
): Promise<Project | undefined | "changed"> {
  if (head.writer === writer) return head.project;
  let hasBase = false;
  let oldest = 0;
  for await (const version of remote.versions()) {
    const isEarlier = base !== null && version.saved <= base.saved;
    if (isEarlier && hasBase) break;
    // A save of ours whose answer was lost; or the base itself; or the version that a backup went back to.
    if (isEarlier || version.writer === writer) {
      const found = await remote.version(version.number, base ?? head);
      const isSound = found !== "changed" && found.saved === version.saved && found.saved <= head.saved;
      return isSound ? found.project : "changed";
    }
    hasBase ||= version.writer === base?.writer;
    oldest = version.number;
  }
  // A history that has been cleared has lost its first version. One that began after the base is a new server's.
  return hasBase || oldest > 1 ? base?.project : undefined;
}
