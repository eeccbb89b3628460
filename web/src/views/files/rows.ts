// A project's tree, as the rows that show it.

import { allFolders } from "../../projects/edits.ts";
import { folderOf } from "../../projects/paths.ts";
import type { Project } from "../../projects/project.ts";
import type { ProjectFile } from "../../protocol.ts";

const NATURAL_ORDER = new Intl.Collator(undefined, { numeric: true });

export interface Row {
  path: string;
  depth: number;
  /** A folder has none. */
  file?: ProjectFile;
  isOpen?: boolean;
}

/** Folders come first, and what an open one holds follows it. */
export function rowsOf(project: Project, isOpen: (folder: string, size: number) => boolean): Row[] {
  const folders = Array.from(allFolders(project), (path) => ({ path, file: undefined }));
  const children = new Map<string, Pick<Row, "path" | "file">[]>();
  for (const child of [...folders, ...project.files.map((file) => ({ path: file.path, file }))]) {
    const siblings = children.get(folderOf(child.path)) ?? [];
    siblings.push(child);
    children.set(folderOf(child.path), siblings);
  }

  function below(folder: string, depth: number): Row[] {
    return (children.get(folder) ?? [])
      .toSorted((a, b) => Number(!b.file) - Number(!a.file) || NATURAL_ORDER.compare(a.path, b.path))
      .flatMap(({ path, file }): Row[] => {
        if (file) return [{ path, depth, file }];
        const row = { path, depth, isOpen: isOpen(path, children.get(path)?.length ?? 0) };
        return row.isOpen ? [row, ...below(path, depth + 1)] : [row];
      });
  }
  return below("", 0);
}
