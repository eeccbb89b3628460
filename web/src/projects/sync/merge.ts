// Joins two versions of a project so that no edit of either is lost: by file, and within a text file by lines.
// Where that cannot be done, both files are kept side by side.

import { diff3Merge } from "node-diff3";
import { MAX_PATH_CHARS } from "../../protocol/limits.ts";
import { type FileContent, isLarge, type ProjectFile } from "../../protocol/sandbox.ts";
import { allFolders } from "../edits.ts";
import { isNotebook } from "../paths.ts";
import { bytesOf, fileAt, type Project } from "../project.ts";
import { mergeNotebooks } from "./notebooks.ts";

/** Comparing longer files could hold up the page. */
export const MAX_COMPARED_LINES = 20_000;

/** One version kept `path`, and the other is now at `aside`. */
export interface Clash {
  path: string;
  aside: string;
}

export interface Merged {
  project: Project;
  clashes: Clash[];
}

/** Both began as `ancestor`, if that is known. Where they clash, `first` keeps the name. */
export function merge(ancestor: Project | undefined, first: Project, second: Project): Merged {
  if (ancestor && isSame(ancestor, second)) return { project: first, clashes: [] };
  if (ancestor && isSame(ancestor, first)) return { project: second, clashes: [] };

  function field<Key extends "name" | "entry" | "args">(key: Key): Project[Key] {
    return JSON.stringify(ancestor?.[key]) === JSON.stringify(first[key]) ? second[key] : first[key];
  }
  const [old, firsts, seconds] = [byPath(ancestor), byPath(first), byPath(second)];
  const entry = field("entry");
  const files: ProjectFile[] = [];
  const displaced: ProjectFile[] = [];
  for (const [path, either] of new Map([...firsts, ...seconds])) {
    const [kept = path === entry ? either : undefined, other] = mergeFile(
      old.get(path),
      firsts.get(path),
      seconds.get(path),
    );
    if (kept) files.push(kept);
    if (other) displaced.push(other);
  }
  const folders = [...new Set([...first.folders, ...second.folders])].filter(
    (path) =>
      !ancestor?.folders.includes(path) || [first, second].every((each) => each.folders.includes(path)),
  );
  return withDisplaced(
    { ...first, name: field("name"), entry, args: field("args"), folders, files },
    displaced,
  );
}

export function isSame(a: Project, b: Project): boolean {
  const outline = ({ name, entry, args, folders, files }: Project) =>
    JSON.stringify([name, entry, args, folders.toSorted(), files.length]);
  const others = byPath(b);
  return outline(a) === outline(b) && a.files.every((file) => isSameFile(file, others.get(file.path)));
}

export function isSameFile(a: ProjectFile | undefined, b: ProjectFile | undefined): boolean {
  return a && b ? isSameContent(a.content, b.content) : a === b;
}

export function byPath(project: Project | undefined): Map<string, ProjectFile> {
  return new Map(project?.files.map((file) => [file.path, file]));
}

function isSameContent(a: FileContent, b: FileContent): boolean {
  if (a === b) return true;
  if (isLarge(a) || isLarge(b)) return isLarge(a) && isLarge(b) && a.sha256 === b.sha256;
  if (typeof a === "string" && typeof b === "string") return false;
  const [these, those] = [bytesOf(a), bytesOf(b)];
  return these.length === those.length && these.every((byte, at) => byte === those[at]);
}

/** What stays at the path, and what must go beside it. An edit beats a deletion. */
function mergeFile(...[old, first, second]: (ProjectFile | undefined)[]): (ProjectFile | undefined)[] {
  if (isSameFile(old, second) || isSameFile(first, second)) return [first];
  if (isSameFile(old, first)) return [second];
  if (!first || !second) return [first ?? second];
  const [before, a, b] = [old?.content, first.content, second.content];
  if (typeof before !== "string" || typeof a !== "string" || typeof b !== "string") return [first, second];
  const content = isNotebook(first.path)
    ? mergeNotebooks([before, a, b], mergeLines)
    : mergeLines(before, a, b);
  return content === undefined ? [first, second] : [{ path: first.path, content }];
}

function mergeLines(...texts: string[]): string | undefined {
  const [old = [], first = [], second = []] = texts.map((text) => text.split("\n"));
  if (Math.max(old.length, first.length, second.length) > MAX_COMPARED_LINES) return undefined;
  const lines = diff3Merge(first, old, second).flatMap(({ ok, conflict }) =>
    conflict ? lineByLine(conflict) : ok,
  );
  return lines.includes(undefined) ? undefined : lines.join("\n");
}

/** diff3 also calls it a conflict when neighbouring lines have changed, such as two settings. */
function lineByLine({ a, o, b }: Record<"a" | "o" | "b", string[]>): (string | undefined)[] {
  if (a.length !== o.length || b.length !== o.length) return [undefined];
  return o.map((line, at) =>
    a[at] === line ? b[at] : b[at] === line || b[at] === a[at] ? a[at] : undefined,
  );
}

/** Finds names for the displaced files, and for any whose name the other side has given to a folder. */
function withDisplaced(project: Project, displaced: readonly ProjectFile[]): Merged {
  const folders = allFolders(project);
  const merged = { ...project, files: project.files.filter(({ path }) => !folders.has(path)) };
  const clashes: Clash[] = [];
  for (const file of [...project.files.filter(({ path }) => folders.has(path)), ...displaced]) {
    for (let number = 1; ; number++) {
      const aside = asideName(file.path, number);
      const present = fileAt(merged, aside);
      if (folders.has(aside) || (present && !isSameFile(present, file))) continue;
      if (!present) merged.files.push({ ...file, path: aside });
      if (file.path === merged.entry && folders.has(file.path)) merged.entry = aside;
      clashes.push({ path: file.path, aside });
      break;
    }
  }
  return { project: merged, clashes };
}

function asideName(path: string, number: number): string {
  const extension = /(?<=[^/])\.\w{1,20}$/.exec(path)?.[0] ?? "";
  const ending = ` (other version${number > 1 ? ` ${number}` : ""})${extension}`;
  const stem = path.slice(0, Math.min(path.length - extension.length, MAX_PATH_CHARS - ending.length));
  return stem.replace(/\p{Cs}$/u, "") + ending;
}
