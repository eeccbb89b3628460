// Which of a repository's files come along with a notebook: first what it mentions, then what lies near it.

import { folderOf, foldersAbove, isWithin, joined, nameOf } from "../../projects/paths.ts";
import { MAX_FILE_BYTES, type Sized } from "../../protocol/limits.ts";
import type { Mentions } from "./mentions.ts";

const MB = 2 ** 20;
export const MAX_BROUGHT_FILES = 300;
export const MAX_BROUGHT_BYTES = 80 * MB;
/** What the notebook does not mention comes only while all that is brought stays within these. */
const FEW_FILES = 100;
const FEW_BYTES = 16 * MB;
const MAX_NAMESAKES = 3;
const MAX_GUESSES = 50;
const FILE_NAME = /^[^\s/][^/]*\.[a-z]\w{0,10}$/i;

/** Where `path` leads from `folder`, unless that is outside the repository. */
export function resolved(folder: string, path: string): string | undefined {
  const parts: string[] = [];
  for (const part of joined(folder, path).split("/")) {
    if (part === ".." && parts.pop() === undefined) return undefined;
    if (!["", ".", ".."].includes(part)) parts.push(part);
  }
  return parts.join("/");
}

/** For want of a listing: the files that might be there. */
export function guesses(folder: string, { paths, modules }: Mentions): string[] {
  const files = paths.filter((path) => FILE_NAME.test(nameOf(path)));
  return [...files, ...modules.filter((name) => !name.includes("/")).map((name) => `${name}.py`)]
    .flatMap((path) => resolved(folder, path) ?? [])
    .slice(0, MAX_GUESSES);
}

function grouped(files: readonly Sized[], keysOf: (path: string) => string[]): Map<string, Sized[]> {
  const groups = new Map<string, Sized[]>();
  for (const file of files) {
    for (const key of keysOf(file.path)) if (!groups.get(key)?.push(file)) groups.set(key, [file]);
  }
  return groups;
}

export class Choice {
  /** The paths of the files that were mentioned, whether or not there was room for them. */
  readonly mentioned = new Set<string>();
  private readonly taken = new Set<string>();
  private bytes = 0;
  private readonly byPath: Map<string, Sized>;
  private readonly byFolder: Map<string, Sized[]>;
  private readonly byName: Map<string, Sized[]>;
  /** Where Python may look for modules. */
  private readonly roots: Set<string>;
  private readonly home: string;
  private readonly mentionedFolders = new Set<string>();

  constructor(
    private readonly files: readonly Sized[],
    notebook: Sized,
  ) {
    const bySize = files.toSorted((a, b) => a.size - b.size);
    this.byPath = new Map(bySize.map((file) => [file.path, file]));
    this.byName = grouped(bySize, (path) => [nameOf(path)]);
    this.byFolder = grouped(bySize, foldersAbove);
    this.home = folderOf(notebook.path);
    this.roots = new Set([this.home, folderOf(this.home), ""]);
    this.take([notebook]);
  }

  /** The further files that the notebook, or a script in `folder`, needs. */
  takeMentioned({ paths, modules }: Mentions, folder = this.home): Sized[] {
    const places = paths.flatMap((path) =>
      [...new Set([this.home, folder])].flatMap((from) => resolved(from, path) ?? []),
    );
    // The notebook's own folder and those above it are named for sys.path, and not for all that they hold.
    const folders = places.filter((place) => this.byFolder.has(place) && !isWithin(this.home, place));
    for (const each of folders) this.roots.add(each);
    const imported = [...new Set([folder, ...this.roots])].flatMap((root) =>
      modules.flatMap((name) => {
        const packages = name.split("/").map((_, at, parts) => parts.slice(0, at + 1).join("/"));
        return [`${name}.py`, ...packages.map((each) => `${each}/__init__.py`)].map((path) =>
          joined(root, path),
        );
      }),
    );
    const named = [...places, ...imported].flatMap((path) => this.byPath.get(path) ?? []);
    // A path is often put together from a variable and a file's name.
    const namesakes = paths
      .filter((path) => FILE_NAME.test(nameOf(path)) && !this.byPath.has(resolved(this.home, path) ?? ""))
      .map((path) => this.byName.get(nameOf(path)) ?? [])
      .flatMap((all) => (all.length <= MAX_NAMESAKES ? all : []));
    const wanted = [...named, ...namesakes];
    for (const { path } of wanted) this.mentioned.add(path);
    for (const each of folders) this.mentionedFolders.add(each);
    return this.take(wanted);
  }

  /** The folders that were mentioned, the files beside the notebook, and what else there is room for. A folder comes
   * whole or not at all, since part of a data set would pass for all of it. */
  takeRest(): Sized[] {
    const inside = (folder: string) => (folder ? (this.byFolder.get(folder) ?? []) : this.files);
    const asked = [...this.mentionedFolders].map(inside).sort((a, b) => a.length - b.length);
    for (const { path } of asked.flat()) this.mentioned.add(path);
    const near = inside(this.home).toSorted((a, b) => a.size - b.size);
    const topOf = (path: string) => [path.split("/")[this.home ? this.home.split("/").length : 0] ?? ""];
    const entries = [...grouped(near, topOf).values()];
    return [
      ...asked.flatMap((files) => this.takeWhole(files, MAX_BROUGHT_FILES, MAX_BROUGHT_BYTES)),
      ...[...entries.sort((a, b) => a.length - b.length), this.files].flatMap((files) =>
        this.takeWhole(files, FEW_FILES, FEW_BYTES),
      ),
    ];
  }

  /** Says whether there is room for a file that has turned out larger than it was listed. */
  makeRoom({ path, size }: Sized): boolean {
    const most = this.mentioned.has(path) ? MAX_BROUGHT_BYTES : FEW_BYTES;
    if (size > MAX_FILE_BYTES || this.bytes + size > most) return false;
    this.bytes += size;
    return true;
  }

  private take(files: readonly Sized[]): Sized[] {
    return files.flatMap((file) => this.takeWhole([file], MAX_BROUGHT_FILES, MAX_BROUGHT_BYTES));
  }

  private takeWhole(files: readonly Sized[], mostFiles: number, mostBytes: number): Sized[] {
    const fresh = files.filter(({ path }) => !this.taken.has(path));
    const bytes = fresh.reduce((sum, { size }) => sum + size, this.bytes);
    if (this.taken.size + fresh.length > mostFiles || bytes > mostBytes) return [];
    if (fresh.some(({ size }) => size > MAX_FILE_BYTES)) return [];
    this.bytes = bytes;
    for (const { path } of fresh) this.taken.add(path);
    return fresh;
  }
}
