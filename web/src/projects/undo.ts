// Bringing back what was deleted or replaced, without overwriting what has been made since.

import type { ProjectFile } from "../protocol/sandbox.ts";
import { allFolders, withFiles } from "./edits.ts";
import { afterMove, foldersAbove } from "./paths.ts";
import { fileAt, type Project } from "./project.ts";

/** What a deletion or a replacement took away. */
export interface Loss extends Pick<Project, "files" | "folders"> {
  text: string;
  /** The files that took the place of those lost. */
  replacements: readonly ProjectFile[];
}

/** Where newer work is in the way, the old comes back under another name, and `note` says which. */
export function withRestored(project: Project, loss: Loss): { project: Project; note: string | null } {
  const folders = allFolders(project);
  const taken = new Set([...folders, ...allFolders(loss)]);
  for (const { path } of [...project.files, ...loss.files]) taken.add(path);
  const renamed = new Map<string, string>();

  function isInTheWay({ path, content }: ProjectFile): boolean {
    const present = fileAt(project, path);
    if (!present) return folders.has(path);
    const replacement = loss.replacements.find((file) => file.path === path);
    return present.content !== content && present.content !== replacement?.content;
  }

  /** Gives `path` once `obstacle`, which is it or a folder above it, has a free name. */
  function around(path: string, obstacle: string | undefined): string {
    if (obstacle === undefined) return path;
    const free = renamed.get(obstacle) ?? freeName(obstacle, taken);
    renamed.set(obstacle, free);
    taken.add(free);
    return afterMove(path, obstacle, free);
  }

  const firstFile = (paths: string[]) => paths.find((path) => fileAt(project, path));
  const files = loss.files.map((file) => {
    const obstacle = isInTheWay(file) ? file.path : firstFile(foldersAbove(file.path));
    return obstacle ? { ...file, path: around(file.path, obstacle) } : file;
  });
  const restored = loss.folders.map((path) => around(path, firstFile([...foldersAbove(path), path])));
  return {
    project: withFiles({ ...project, folders: [...new Set([...project.folders, ...restored])] }, files),
    note: describe([...renamed]),
  };
}

function freeName(path: string, taken: ReadonlySet<string>): string {
  const extension = /(?<=[^/])\.[^./]*$/.exec(path)?.[0] ?? "";
  const stem = path.slice(0, path.length - extension.length);
  for (let number = 1; ; number++) {
    const name = `${stem}_restored${number > 1 ? `_${number}` : ""}${extension}`;
    if (!taken.has(name)) return name;
  }
}

function describe([first, ...others]: [string, string][]): string | null {
  if (!first) return null;
  const more = others.length > 0 ? ` The same goes for ${others.length} more.` : "";
  return `There is a newer ${first[0]}, which is kept. The old one is back as ${first[1]}.${more}`;
}
