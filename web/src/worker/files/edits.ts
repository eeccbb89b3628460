// What a script's writes and renames mean for its project. One that cannot be kept throws, and leaves the
// project's file as it was.

import { MAX_SMALL_FILE_BYTES } from "../../protocol/limits.ts";
import type { Body } from "./body.ts";
import type { Edit, File, Ledger } from "./ledger.ts";
import type { Outbox } from "./outbox.ts";
import { notKept, Refusal, refusalOf } from "./refusal.ts";
import type { Voice } from "./voice.ts";

/** What torchyard_client/files/transfer.py writes first, and renames to the name within once it is whole. */
const PARTIAL = /(^|\/)\.([^/]*)\.[0-9a-f]{12}\.partial$/;

/** Gives a file's path below the project's folder, if it lies there. */
export type Locate = (file: File) => string | undefined;

export class Edits {
  private readonly open = new Set<File>();

  constructor(
    private readonly ledger: Ledger,
    private readonly outbox: Outbox,
    private readonly voice: Voice,
    private readonly locate: Locate,
  ) {}

  create(file: File): void {
    this.admit(file, 0);
    this.begin(file).earlier = undefined;
    if (file.path !== undefined) this.outbox.note(file.path);
  }

  /** For a file that is whole already, and may now belong in the project. */
  add(file: File): void {
    this.create(file);
    this.finish(file);
  }

  /** For opening a file with "w". What it held is worth keeping until more is written. */
  empty(file: File, nothing: Body): void {
    const edit = this.begin(file);
    edit.overwrites = edit.earlier !== undefined;
    Object.assign(file, { body: nothing, roomFor: 0, restsUntil: 0 });
    this.count(file);
  }

  /** `apply` writes `count` bytes, and leaves the file with that `size`. */
  change(file: File, size: number, count: number, apply: () => void): void {
    const isFirst = !file.edit;
    const { failure } = this.begin(file);
    if (failure) throw new Refusal(failure.code, failure.message);
    this.orTakeBack(file, () => {
      if (isFirst || size > file.body.size) this.admit(file, size);
      try {
        apply();
      } catch (error) {
        throw notKept(this.locate(file) ?? file.node.name, refusalOf(error));
      }
    });
    file.unstored += count;
    this.count(file);
    if (file.path !== undefined) this.outbox.note(file.path);
  }

  /** For when a file's last writer has closed it. */
  finish(file: File): void {
    const { edit } = file;
    if (!edit) return;
    try {
      if (edit.wasStopped) this.abandon(file);
      if (edit.failure) return;
      this.orTakeBack(file, () => {
        if (file.path === undefined) this.admit(file, file.body.size);
        if (file.path === undefined) return;
        this.outbox.note(file.path);
        if (this.outbox.isDue(file)) this.outbox.store([file]);
      });
    } finally {
      file.edit = undefined;
      this.open.delete(file);
      this.outbox.sendSoon();
    }
  }

  /** For files that have just been renamed, over `replaced` if there was one. `undo` renames them back. */
  move(files: readonly File[], replaced: File | undefined, undo: () => void): void {
    const involved = replaced ? [...files, replaced] : files;
    const before = involved.map((file) => ({ file, path: file.path }));
    if (replaced?.path !== undefined && !this.ledger.isExpendable(replaced)) {
      for (const file of files) file.origin = "project";
    }
    for (const file of involved) this.ledger.leave(file);
    try {
      for (const file of files) {
        this.admit(file, file.body.size);
        if (file.path !== undefined) this.outbox.note(file.path);
        else this.detach(file);
      }
      this.outbox.store(files.filter((file) => this.ledger.isLarge(file) && file.origin !== "archive"));
    } catch (error) {
      undo();
      for (const file of files) this.ledger.leave(file);
      for (const { file, path } of before) if (path !== undefined) this.ledger.enter(file, path);
      throw error;
    }
    this.outbox.sendSoon();
  }

  remove(file: File): void {
    if (file.path !== undefined) this.ledger.serverFull = null; // the page says so again, if that made no room
    this.ledger.leave(file);
    this.outbox.sendSoon();
  }

  /** Stop makes a `with` block close its file half written. */
  noteStop(): void {
    for (const { edit } of this.open) if (edit?.overwrites) edit.wasStopped = true;
  }

  /** For an execution's end. Keeps the files that are still open too, and throws for the first that fails. */
  finishAll(): void {
    for (const file of this.open) {
      if (file.edit?.wasStopped) this.abandon(file);
      if (file.edit) file.edit.overwrites = false;
    }
    this.outbox.flush();
    const refusals = this.outbox.unstored().flatMap((file) => {
      try {
        this.outbox.store([file]);
        return [];
      } catch (error) {
        if (file.path !== undefined) this.outbox.forget(file.path);
        return refusalOf(error);
      }
    });
    for (const { edit, body, path } of this.open) if (edit && path !== undefined) edit.earlier = body.copy();
    if (refusals[0]) throw new Refusal(refusals[0].code, refusals.map(({ message }) => message).join(" "));
  }

  private begin(file: File): Edit {
    file.edit ??= { earlier: file.path === undefined ? undefined : file.body.copy(), overwrites: false };
    this.open.add(file);
    return file.edit;
  }

  private admit(file: File, size: number): void {
    const path = file.path ?? this.locate(file);
    if (path === undefined || file.origin === "server") return;
    if (file.path !== undefined || !PARTIAL.test(path)) this.ledger.admit(file, path, size);
    else this.ledger.attempt(file, path.replace(PARTIAL, "$1$2"), () => this.ledger.checkSize(file, size));
  }

  private count(file: File): void {
    if (file.path !== undefined) this.ledger.enter(file, file.path);
  }

  /** The server keeps a file that has left its project only for a while. */
  private detach(file: File): void {
    try {
      file.body.detach();
    } catch (error) {
      const { code, message } = refusalOf(error);
      throw new Refusal(code, `${file.node.name} could not be fetched. ${message}`);
    }
  }

  private abandon(file: File): void {
    const { edit, path } = file;
    if (!edit) return;
    edit.wasStopped = false;
    const isMuch = Math.max(file.body.size, edit.earlier?.size ?? 0) > MAX_SMALL_FILE_BYTES;
    if (path === undefined || edit.failure || !isMuch) return;
    const text = `${path} was being written when the run was stopped, so it stays as it was before.`;
    this.takeBack(file, Object.assign(new Refusal("EIO", text), { wasRaised: true }));
    this.voice.sayOnce(text);
  }

  private orTakeBack(file: File, keep: () => void): void {
    try {
      keep();
    } catch (error) {
      const refusal = refusalOf(error);
      this.takeBack(file, refusal);
      throw refusal;
    }
  }

  /** A new file stays with the run, where the script can still move or remove it. */
  private takeBack(file: File, failure: Refusal): void {
    const edit = this.begin(file);
    Object.assign(edit, { failure, overwrites: false });
    if (!edit.earlier) this.ledger.leave(file);
    else {
      file.body = edit.earlier;
      this.count(file);
      if (file.path !== undefined) this.outbox.note(file.path);
    }
  }
}
