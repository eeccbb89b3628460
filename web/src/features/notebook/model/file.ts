// Keeps a notebook's document and its file in the project in step, in both directions.
//
// Writing a notebook costs as much as it is large. So an edit of a small one is written at once, like any file's, and
// all else waits as a draft, the longer the larger the file. The workspace takes drafts in whenever it needs the files.

import { signal } from "@preact/signals";
import { messageOf } from "../../../lib/errors.ts";
import { readNotebook } from "../../../notebook/format.ts";
import { held } from "../../../projects/large.ts";
import { fileAt, sizeOf } from "../../../projects/project.ts";
import { isSameFile } from "../../../projects/sync/merge.ts";
import type { Workspace } from "../../../projects/workspace.ts";
import { MAX_FILE_BYTES, sizeText } from "../../../protocol/limits.ts";
import { type HeldContent, isLarge, type ProjectFile } from "../../../protocol/sandbox.ts";
import { type Cause, NotebookDocument } from "./document.ts";

const AT_ONCE_BYTES = 200_000;
const LEAST_WAIT_MS = 500;
const BYTES_A_MS = 2000;
/** A write would hold up the keys, so it waits for a pause in the typing, though not for ever. */
const PAUSE_MS = 1500;
const MOST_PUT_OFF_MS = 30_000;

/** `isBroken` if the fault lies in the file's text, where the user could mend it. */
export type Opening =
  { document: NotebookDocument } | { fault: string; isBroken: boolean } | { isFetching: true };

export type NotebookStore = Pick<Workspace, "state" | "drafts" | "editSince">;

export class OpenNotebook {
  readonly opening = signal<Opening>({ isFetching: true });
  readonly path;
  /** Resolves when the file has been read, well or not. */
  ready: Promise<void> = Promise.resolve();
  private document: NotebookDocument | undefined;
  /** The version of the file that the document began as, or was last written to. */
  private seen: ProjectFile | undefined;
  /** The last version that was read, or is being fetched. */
  private wanted: ProjectFile | undefined;
  private size = 0;
  private timer: ReturnType<typeof setTimeout> | undefined;
  private editedAt = -Infinity;
  private isClosed = false;

  constructor(
    path: string,
    private readonly workspace: NotebookStore,
  ) {
    this.path = signal(path);
    this.follow();
  }

  /** Takes in what has happened to the file from outside. */
  follow(): void {
    const file = this.file();
    if (isSameFile(file, this.wanted)) return;
    if (this.workspace.drafts.has(this.write)) this.write();
    else if (file) this.fetch(file);
  }

  /** Tries again after a fault. */
  retry(): void {
    this.wanted = undefined;
    this.follow();
  }

  close(): void {
    this.isClosed = true;
    clearTimeout(this.timer);
    this.workspace.drafts.drop(this.write);
  }

  private file(): ProjectFile | undefined {
    return fileAt(this.workspace.state.project.peek(), this.path.peek());
  }

  private fetch(file: ProjectFile): void {
    const { content } = file;
    this.wanted = file;
    if (sizeOf(file) > MAX_FILE_BYTES) {
      const fault = `A notebook over ${sizeText(MAX_FILE_BYTES)} is not shown. As the entry file, it can still be run.`;
      this.opening.value = { fault, isBroken: false };
    } else if (!isLarge(content)) this.read(file, content);
    else {
      // If the document was edited meanwhile, writing it merges the two.
      const isWanted = () => this.wanted === file && !this.workspace.drafts.has(this.write);
      this.ready = held(content).then(
        (bytes) => {
          if (isWanted()) this.read(file, bytes);
        },
        (error) => {
          if (isWanted()) this.opening.value = { fault: messageOf(error), isBroken: false };
        },
      );
    }
  }

  private read(file: ProjectFile, content: HeldContent): void {
    try {
      const notebook = readNotebook(content);
      if (this.document) this.document.load(notebook);
      else this.document = new NotebookDocument(this.path, notebook, (cause) => this.changed(cause));
      [this.seen, this.size] = [file, content.length];
      if (!("document" in this.opening.peek())) this.opening.value = { document: this.document };
    } catch (error) {
      this.opening.value = { fault: messageOf(error), isBroken: true };
    }
  }

  private changed(cause: Cause): void {
    // A cell may still be running while the user mends a broken file as text.
    if (this.isClosed || !("document" in this.opening.peek())) return;
    if (cause === "edit" && this.size <= AT_ONCE_BYTES) this.write();
    else {
      this.workspace.drafts.add(this.write);
      if (cause === "edit") this.editedAt = Date.now();
      this.timer ??= setTimeout(() => this.writeInPause(Date.now()), LEAST_WAIT_MS + this.size / BYTES_A_MS);
    }
  }

  private writeInPause(due: number): void {
    const wait = Math.min(this.editedAt + PAUSE_MS, due + MOST_PUT_OFF_MS) - Date.now();
    if (wait > 0) this.timer = setTimeout(() => this.writeInPause(due), wait);
    else this.write();
  }

  private readonly write = (): void => {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.workspace.drafts.drop(this.write);
    if (!this.document || !this.seen) return;
    const [path, content] = [this.path.peek(), this.document.text()];
    const [before, file] = [this.seen, { path, content }];
    [this.seen, this.wanted, this.size] = [file, file, content.length];
    this.workspace.editSince({ ...before, path }, file);
    this.follow();
  };
}
