// Changes to a project's tree. Each gives a new project, or throws with a sentence for the user.

import { checkCount, checkSizes } from "../protocol/limits.ts";
import { isLarge, type ProjectFile } from "../protocol/sandbox.ts";
import { afterMove, checkPath, foldersAbove, isWithin } from "./paths.ts";
import { type Project, sizeOf } from "./project.ts";

/** Adds files, in place of any at the same paths. */
export function withFiles(project: Project, added: readonly ProjectFile[]): Project {
  const byPath = new Map([...project.files, ...added].map((file) => [file.path, file]));
  return checked({ ...project, files: [...byPath.values()] });
}

export function withNewFile(project: Project, path: string): Project {
  checkIsFree(project, path);
  return withFiles(project, [{ path, content: "" }]);
}

export function withNewFolder(project: Project, path: string): Project {
  checkIsFree(project, path);
  return checked({ ...project, folders: [...project.folders, path] });
}

/** Renames or moves a file or a folder. */
export function withMove(project: Project, from: string, to: string): Project {
  if (isWithin(to, from)) throw new Error(`${from} cannot go inside itself.`);
  checkIsFree(project, to);
  const moved = (path: string) => afterMove(path, from, to);
  return checked({
    ...project,
    entry: moved(project.entry),
    files: project.files.map((file) =>
      isWithin(file.path, from) ? { ...file, path: moved(file.path) } : file,
    ),
    folders: project.folders.map(moved),
  });
}

/** Deletes a file, or a folder with all that it holds. */
export function without(project: Project, path: string): Project {
  if (isWithin(project.entry, path)) {
    throw new Error(`${project.entry} is the file that Run starts. Make another the entry file first.`);
  }
  return {
    ...project,
    files: project.files.filter((file) => !isWithin(file.path, path)),
    folders: project.folders.filter((folder) => !isWithin(folder, path)),
  };
}

export function allFolders({ files, folders }: Pick<Project, "files" | "folders">): Set<string> {
  return new Set([...folders, ...[...folders, ...files.map(({ path }) => path)].flatMap(foldersAbove)]);
}

/** Gives the project back if its paths make a tree, within the limits. */
export function checked(project: Project): Project {
  const { files } = project;
  checkSizes(files.map((file) => ({ path: file.path, size: isLarge(file.content) ? 0 : sizeOf(file) })));
  checkCount(project.folders.length);
  for (const path of [...project.folders, ...files.map((file) => file.path)]) checkPath(path);
  const folders = allFolders(project);
  const seen = new Set<string>();
  for (const { path } of files) {
    if (folders.has(path))
      throw new Error(`That name is taken by ${path}, which cannot be both a file and a folder.`);
    if (seen.has(path)) throw new Error(`Two of these files are called ${path}.`);
    seen.add(path);
  }
  return project;
}

function checkIsFree(project: Project, path: string): void {
  checkPath(path);
  if (allFolders(project).has(path) || project.files.some((file) => file.path === path)) {
    throw new Error(`That name is taken by ${path}.`);
  }
}
