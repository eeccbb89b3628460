// Which of the project's files and folders a run has, so that only the user's later changes are sent after them.

import { allFolders } from "../projects/edits.ts";
import { foldersAbove } from "../projects/paths.ts";
import type { Project } from "../projects/project.ts";
import type { Changes, FileContent, TreeChanges } from "../protocol/sandbox.ts";

type Tree = Pick<Project, "files" | "folders">;

export const NO_TREE: Tree = { files: [], folders: [] };

export class RunFiles {
  private readonly held: Map<string, FileContent>;
  private folders: Set<string>;

  constructor(tree: Tree) {
    this.held = new Map(tree.files.map(({ path, content }) => [path, content]));
    this.folders = allFolders(tree);
  }

  /** What the run lacks of `tree`. It is then taken to have it. */
  catchUp(tree: Tree): TreeChanges {
    const paths = new Set(tree.files.map(({ path }) => path));
    const removed = [...this.held.keys()].filter((path) => !paths.has(path));
    const written = tree.files.filter(({ path, content }) => this.held.get(path) !== content);
    for (const path of removed) this.held.delete(path);
    for (const { path, content } of written) this.held.set(path, content);
    const folders = allFolders(tree);
    const madeFolders = [...folders].filter((path) => !this.folders.has(path));
    const removedFolders = [...this.folders].filter((path) => !folders.has(path));
    this.folders = folders;
    return { type: "files", written, removed, madeFolders, removedFolders };
  }

  /** Notes that the run's own changes are in `tree` now, as far as the project took them. */
  acknowledge({ written, removed }: Changes, tree: Tree): void {
    const changed = new Set([...written.map(({ path }) => path), ...removed]);
    for (const path of changed) this.held.delete(path);
    for (const { path, content } of tree.files) if (changed.has(path)) this.held.set(path, content);
    // A folder that the script has emptied leaves the tree, but is still the script's to use.
    const folders = allFolders(tree);
    for (const folder of [...changed].flatMap(foldersAbove)) {
      if (folders.has(folder)) this.folders.add(folder);
      else this.folders.delete(folder);
    }
  }
}
