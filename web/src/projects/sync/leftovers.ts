// A closing page cannot wait for IndexedDB, so it leaves its last edit in localStorage for the next page.

import { readStored, removeStored, storedKeys, writeStored } from "../../lib/storage.ts";
import type { FileContent } from "../../protocol/sandbox.ts";
import { type Project, totalSize } from "../project.ts";
import type { Cache } from "./cache.ts";
import { edited } from "./entry.ts";
import { byPath, isSame, isSameFile } from "./merge.ts";

/** localStorage holds a few million characters, and a leftover has up to three versions of a file. */
const MAX_BYTES = 500_000;

export interface Unwritten {
  /** The entry's project as the tab last saw it. */
  seen: Project | undefined;
  /** What it was writing, which the cache may or may not have got. */
  writing: Project | undefined;
  project: Project;
}

/** A file without content is as the cache has it. */
type Sparse = Omit<Project, "files"> & { files: { path: string; content?: FileContent }[] };
type Leftover = { seen?: Sparse; writing?: Sparse; project: Sparse; at: number };

const keyOf = (person: string, tab = "") => `edit.${person}.${tab}`;

export function canBeLeft({ seen, project }: Unwritten): boolean {
  const old = byPath(seen);
  const changed = project.files.filter((file) => !isSameFile(file, old.get(file.path)));
  return changed.every(({ content }) => typeof content === "string") && totalSize(changed) <= MAX_BYTES;
}

export function leave(person: string, tab: string, { seen, writing, project }: Unwritten): void {
  const versions = [seen, writing ?? seen, project].map(byPath);
  const sparse = (version: Project): Sparse => ({
    ...version,
    files: version.files.map((file) =>
      file.content instanceof Uint8Array || versions.every((each) => isSameFile(file, each.get(file.path)))
        ? { path: file.path }
        : file,
    ),
  });
  const leftover: Leftover = {
    seen: seen && sparse(seen),
    writing: writing && sparse(writing),
    project: sparse(project),
    at: Date.now(),
  };
  writeStored("localStorage", keyOf(person, tab), leftover);
}

/** Those of one tab, or of all. */
export function dropLeftovers(person: string, tab?: string): void {
  for (const key of storedKeys("localStorage", keyOf(person, tab))) removeStored("localStorage", key);
}

export async function takeLeftovers(
  person: string,
  update: (...change: Parameters<Cache["update"]>) => Promise<unknown>,
): Promise<void> {
  for (const key of storedKeys("localStorage", keyOf(person))) {
    const leftover = readStored<Leftover>("localStorage", key);
    if (!leftover) continue;
    await update(leftover.project.id, (entry) => {
      const cached = byPath(entry?.project);
      const full = (sparse: Sparse): Project => ({
        ...sparse,
        files: sparse.files.flatMap(({ path, content }) =>
          content === undefined ? (cached.get(path) ?? []) : { path, content },
        ),
      });
      const [seen, writing] = [leftover.seen, leftover.writing].map((each) => each && full(each));
      const wasWritten = entry && writing && isSame(writing, entry.project);
      return edited(entry, {
        seen: wasWritten ? writing : seen,
        project: full(leftover.project),
        at: leftover.at,
      });
    });
    removeStored("localStorage", key);
  }
}
