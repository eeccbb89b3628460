// Which of the project's files a run has, so that only the user's later changes are sent after them.

import type { FileChanges, FileContent, ProjectFile } from "../protocol.ts";

export class RunFiles {
  private readonly held: Map<string, FileContent>;

  constructor(files: readonly ProjectFile[]) {
    this.held = new Map(files.map(({ path, content }) => [path, content]));
  }

  /** What the run lacks of `files`. It is then taken to have them. */
  catchUp(files: readonly ProjectFile[]): FileChanges {
    const paths = new Set(files.map(({ path }) => path));
    const removed = [...this.held.keys()].filter((path) => !paths.has(path));
    const written = files.filter(({ path, content }) => this.held.get(path) !== content);
    for (const path of removed) this.held.delete(path);
    for (const { path, content } of written) this.held.set(path, content);
    return { type: "files", written, removed };
  }

  /** Notes that the run's own changes are in `files` now, as far as the project took them. */
  acknowledge({ written, removed }: FileChanges, files: readonly ProjectFile[]): void {
    const changed = new Set([...written.map(({ path }) => path), ...removed]);
    for (const path of changed) this.held.delete(path);
    for (const { path, content } of files) if (changed.has(path)) this.held.set(path, content);
  }
}
