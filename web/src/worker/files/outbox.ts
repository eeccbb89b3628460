// Takes a script's changes to the page at once, since the worker may be ended with no warning. A flood of
// changes is gathered, and goes at a steady rate. A large file goes to the server, and its hash to the page.

import { LIMITS, MAX_SMALL_FILE_BYTES } from "../../protocol/limits.ts";
import type { FileChanges, Keep } from "../../protocol/sandbox.ts";
import type { Alarms } from "../alarms.ts";
import type { File, Ledger } from "./ledger.ts";
import { notKept, refusalOf } from "./refusal.ts";
import type { Remote } from "./remote.ts";
import type { Voice } from "./voice.ts";

const MESSAGE_MS = 50;
const BYTES_PER_MS = 20_000;
const BURST_MS = 2000;
/** A file that is still open goes when it has been left alone this long, so that half a checkpoint seldom does. */
const QUIET_MS = 200;
const LONGEST_UNSENT_MS = 2000;
/** Much that is being written to a large file is given this many times as long. */
const LARGE_PATIENCE = 15;
/** A large log takes at most one part in this many of the script's time. */
const REST_FACTOR = 10;

export class Outbox {
  /** The paths that the page has, each with its hash if it is large. */
  readonly known = new Map<string, string | undefined>();
  /** When an archive last gave a file. Its files wait for the rest, which may not fit. */
  unpackedAt = Number.NEGATIVE_INFINITY;
  /** A `failed` one waits for the file's next change, or for the execution's end. */
  private readonly changes = new Map<string, { since: number; latest: number; failed?: boolean }>();
  /** When the messages sent so far would all have gone, had they gone at the steady rate. */
  private paidUntil = 0;
  private isAlarmSet = false;

  constructor(
    private readonly ledger: Ledger,
    private readonly remote: Remote,
    private readonly voice: Voice,
    private readonly alarms: Alarms,
  ) {
    ledger.onLeave = (path) => this.note(path);
  }

  note(path: string): void {
    const latest = performance.now();
    this.changes.set(path, { since: this.changes.get(path)?.since ?? latest, latest });
    this.setAlarm();
  }

  forget(path: string): void {
    this.changes.delete(path);
  }

  /** Whether a large file is stored before the call that finished it returns. A line added to a log is not. */
  isDue(file: File): boolean {
    const isMuch = file.unstored > MAX_SMALL_FILE_BYTES || performance.now() >= file.restsUntil;
    return this.ledger.isLarge(file) && file.origin !== "archive" && (isMuch || !!file.body.stored);
  }

  /** Sends the small files that are ripe, unless too much has been sent of late. */
  sendSoon(): void {
    const now = performance.now();
    if (this.paidUntil - now < BURST_MS) this.send(now);
  }

  /** Sends every small file, however recently it was written. */
  flush(): void {
    while (this.send(Number.MAX_VALUE));
  }

  /** The large files that the page does not have as they are now. */
  unstored(): File[] {
    const files = [...this.changes.keys()].flatMap((path) => this.ledger.at(path) ?? []);
    return files.filter((file) => this.ledger.isLarge(file));
  }

  /** Returns when the project has been saved with these large files, or throws. */
  store(files: readonly File[]): void {
    for (const file of files) this.upload(file);
    const written: Keep["written"] = [];
    for (const { path, body } of files) {
      const content = body.stored;
      if (path === undefined || !content) continue;
      if (this.known.get(path) === content.sha256) this.changes.delete(path);
      else written.push({ path, content });
    }
    if (!written[0]) return;
    // These go along, so that no save lacks a file that was renamed, or has it twice.
    const removed = [...this.changes.keys()].filter((path) => this.known.has(path) && !this.ledger.at(path));
    for (const path of removed) this.known.delete(path);
    for (const { path } of written) this.known.set(path, undefined); // whatever comes of it
    try {
      this.remote.ask({ written, removed });
    } catch (error) {
      throw notKept(written[0].path, refusalOf(error));
    }
    for (const { path, content } of written) {
      this.known.set(path, content.sha256);
      this.changes.delete(path);
    }
  }

  private upload(file: File): void {
    const { path, body } = file;
    if (path === undefined || body.stored) return;
    const [label, began] = [`Saving ${path}`, performance.now()];
    try {
      this.ledger.attempt(file, path, () =>
        body.become(this.remote.store(body, path, (fraction) => this.voice.showProgress(label, fraction))),
      );
    } finally {
      this.voice.endProgress();
    }
    const now = performance.now();
    file.unstored = 0;
    file.restsUntil = now + Math.max(LONGEST_UNSENT_MS, REST_FACTOR * (now - began));
  }

  private ripeAt(path: string): number {
    const [file, change] = [this.ledger.at(path), this.changes.get(path)];
    if (!file || !change) return 0;
    const { edit } = file;
    const replacesMuch = edit?.overwrites && (edit.earlier?.size ?? 0) > MAX_SMALL_FILE_BYTES;
    if (change.failed || replacesMuch) return Number.POSITIVE_INFINITY;
    if (file.origin === "archive") return this.unpackedAt + LONGEST_UNSENT_MS;
    const isLarge = this.ledger.isLarge(file);
    const patience = isLarge && file.unstored > MAX_SMALL_FILE_BYTES ? LARGE_PATIENCE : 1;
    const quietAt = Math.min(
      change.latest + patience * QUIET_MS,
      change.since + patience * LONGEST_UNSENT_MS,
    );
    return Math.max(edit ? quietAt : 0, isLarge ? file.restsUntil : 0);
  }

  private setAlarm(): void {
    if (!this.isAlarmSet) this.alarms.set(this.ring, MESSAGE_MS);
    this.isAlarmSet = true;
  }

  private readonly ring = (): undefined => {
    this.isAlarmSet = false;
    this.sendSoon();
    for (const file of this.unstored()) {
      const { path } = file;
      if (path === undefined || this.ripeAt(path) > performance.now()) continue;
      this.unlessRefused(path, () => {
        this.store([file]);
        noteKept(file);
      });
    }
    if ([...this.changes.values()].some(({ failed }) => !failed)) this.setAlarm();
  };

  /** No line of the script's is waiting for this, so the file's next `close`, or the script's end, tries again. */
  private unlessRefused(path: string, keep: () => void): void {
    try {
      keep();
    } catch (error) {
      const refusal = refusalOf(error);
      refusal.wasRaised = true;
      this.voice.sayOnce(refusal.message);
      this.changes.set(path, { since: 0, latest: 0, failed: true });
      Object.assign(this.ledger.at(path) ?? {}, { restsUntil: 0 });
    }
  }

  /** Sends as many of the changes that are ripe by `time` as fit in one message. Says whether there were any. */
  private send(time: number): boolean {
    const message: FileChanges = { type: "files", written: [], removed: [] };
    let bytes = 0;
    for (const path of this.changes.keys()) {
      const file = this.ledger.at(path);
      if ((file && this.ledger.isLarge(file)) || this.ripeAt(path) > time) continue;
      if (message.written.length + message.removed.length === LIMITS.changedPaths) break;
      if (bytes + (file?.body.size ?? 0) > LIMITS.fileBytes) break;
      this.changes.delete(path);
      if (file) {
        this.unlessRefused(path, () => {
          message.written.push({ path, content: file.body.bytes() });
          bytes += file.body.size;
          this.known.set(path, undefined);
          noteKept(file);
        });
      } else if (this.known.delete(path)) message.removed.push(path);
    }
    if (message.written.length + message.removed.length === 0) return false;
    this.voice.post(
      message,
      message.written.map(({ content }) => content.buffer),
    );
    this.paidUntil = Math.max(this.paidUntil, performance.now()) + MESSAGE_MS + bytes / BYTES_PER_MS;
    return true;
  }
}

/** A log that fails later goes back only as far as this. */
function noteKept({ edit, body }: File): void {
  if (edit && !edit.overwrites) edit.earlier = body.copy();
}
