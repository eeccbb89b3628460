// A project's tree, as the rows that show it.

import { allFolders } from "../edits.ts";
import { folderOf } from "../paths.ts";
import type { Project } from "../project.ts";

const NATURAL_ORDER = new Intl.Collator(undefined, { numeric: true });

export interface Row {
  path: string;
  depth: number;
  isFile: boolean;
  isOpen?: boolean;
}

/** Folders come first, and what an open one holds follows it. */
export function rowsOf(project: Project, isOpen: (folder: string, size: number) => boolean): Row[] {
  const folders = Array.from(allFolders(project), (path) => ({ path, isFile: false }));
  const children = new Map<string, Pick<Row, "path" | "isFile">[]>();
  for (const child of [...folders, ...project.files.map(({ path }) => ({ path, isFile: true }))]) {
    const siblings = children.get(folderOf(child.path)) ?? [];
    siblings.push(child);
    children.set(folderOf(child.path), siblings);
  }

  function below(folder: string, depth: number): Row[] {
    return (children.get(folder) ?? [])
      .toSorted((a, b) => Number(a.isFile) - Number(b.isFile) || NATURAL_ORDER.compare(a.path, b.path))
      .flatMap(({ path, isFile }): Row[] => {
        if (isFile) return [{ path, depth, isFile }];
        const row = { path, depth, isFile, isOpen: isOpen(path, children.get(path)?.length ?? 0) };
        return row.isOpen ? [row, ...below(path, depth + 1)] : [row];
      });
  }
  return below("", 0);
}
