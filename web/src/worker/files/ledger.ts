// Which of the run's files are the project's, and whether the project has room for more.
//
// What a script unpacks or caches can be made again. It is kept while all of it fits, and otherwise none is:
// a later run must not find half a data set.

import {
  fileTooLarge,
  isSoundPath,
  MAX_FILES,
  MAX_PATH_CHARS,
  MAX_PROJECT_BYTES,
  MAX_SMALL_FILE_BYTES,
  sizeText,
} from "../../protocol/limits.ts";
import type { Body } from "./body.ts";
import { notKept, Refusal, refusalOf } from "./refusal.ts";
import type { Remote } from "./remote.ts";
import type { Node } from "./system.ts";

const IN_CACHE = /cache[^/]*\//i;
/** A growing file's room on the server is asked for again when it has grown by this factor. */
const ROOM_STEP = 1.25;

/** From a file's first change until its last writer closes it. */
export interface Edit {
  /** What a failure takes the file back to. A new one has nothing. */
  earlier: Body | undefined;
  /** It began by emptying the file. */
  overwrites: boolean;
  /** The file has been taken back, and refuses further writes for this reason. */
  failure?: Refusal;
  wasStopped?: boolean;
}

export interface File {
  readonly node: Node;
  body: Body;
  /** A file from the "server" stands for an archive that was unpacked there, or a member, and is not kept. */
  origin: "project" | "script" | "archive" | "server";
  /** The hash of that archive. */
  unpackedFrom?: string | undefined;
  /** Its place in the project, while it has one. */
  path?: string | undefined;
  edit?: Edit | undefined;
  /** A size that the server has had room for. */
  roomFor: number;
  /** Bytes written since it was last stored. */
  unstored: number;
  /** Until then, small changes to it are gathered. */
  restsUntil: number;
}

/** For a message about all the files around this one. */
export function placeOf(path: string): string {
  return path.includes("/") ? `${path.split("/")[0]}/` : "the project's folder";
}

class ProjectFull extends Refusal {}

export class Ledger {
  /** Hears of each path that has lost its file. */
  onLeave: (path: string) => void = () => {};
  /** Why the server refuses the project's saves, while it does so for want of room. */
  serverFull: string | null = null;
  private readonly members = new Map<string, { file: File; bytes: number }>();
  /** Of the files that the page holds itself. */
  private bytes = 0;
  /** Why what can be made again is no longer kept. */
  private crowding: Refusal | undefined;

  /** Without `keepsLarge` the project lies in the browser. */
  constructor(
    private readonly keepsLarge: boolean,
    private readonly remote: Remote,
    private readonly sayOnce: (text: string) => void,
  ) {}

  at(path: string): File | undefined {
    return this.members.get(path)?.file;
  }

  /** Whether the file's place is on the server. */
  isLarge({ body }: File, size = body.size): boolean {
    return size > MAX_SMALL_FILE_BYTES && this.keepsLarge;
  }

  isExpendable({ origin, path: present }: File, path = present): boolean {
    return origin === "archive" || (origin === "script" && IN_CACHE.test(path ?? ""));
  }

  /** Puts the file in the project unchecked, or counts it anew. */
  enter(file: File, path: string): void {
    const bytes = this.isLarge(file) ? 0 : file.body.size;
    this.bytes += bytes - (this.members.get(path)?.bytes ?? 0);
    this.members.set(path, { file, bytes });
    file.path = path;
  }

  leave(file: File): void {
    const { path } = file;
    if (path === undefined) return;
    this.bytes -= this.members.get(path)?.bytes ?? 0;
    this.members.delete(path);
    file.path = undefined;
    this.onLeave(path);
  }

  /** Throws unless the project can take the file there, at that size. One that is expendable may stay out. */
  admit(file: File, path: string, size = file.body.size): void {
    if (this.attempt(file, path, () => this.check(file, path, size))) this.enter(file, path);
  }

  /** Says whether `keep` worked, or throws. In a full project, expendable files give way first. */
  attempt(file: File, path: string, keep: () => void): boolean {
    const isExpendable = this.isExpendable(file, path);
    try {
      if (isExpendable && this.crowding) throw this.crowding;
      keep();
      return true;
    } catch (error) {
      const refusal = refusalOf(error);
      if (isExpendable && refusal.code !== "ENOMEM") {
        refusal.wasRaised = true;
        if (!this.crowding) this.dropExpendable(refusal);
        this.drop(file, path, refusal);
        return false;
      }
      if (!(refusal instanceof ProjectFull) || this.expendable().length === 0) throw notKept(path, refusal);
      this.dropExpendable(refusal);
      return this.attempt(file, path, keep);
    }
  }

  /** Throws if a file of that size could not be kept in any project. */
  checkSize(file: File, size: number): void {
    if (size === file.body.size && file.body.stored) return;
    const fault = fileTooLarge(size, this.keepsLarge);
    if (fault) throw new Refusal("EFBIG", fault);
    if (!this.isLarge(file, size) || size <= file.roomFor) return;
    this.remote.checkRoom(size);
    file.roomFor = size * ROOM_STEP;
  }

  private check(file: File, path: string, size: number): void {
    const member = this.members.get(path);
    if (!member && !isSoundPath(path)) {
      const rule = `up to ${MAX_PATH_CHARS} characters, and no backslash, control character or drive letter`;
      throw new Refusal("EINVAL", `A path in a project has ${rule}.`);
    }
    if (!member && this.members.size >= MAX_FILES) {
      throw new ProjectFull("ENOSPC", `That is too many files: a project holds up to ${MAX_FILES} files.`);
    }
    if (this.serverFull !== null && size >= file.body.size) throw new Refusal("ENOSPC", this.serverFull);
    this.checkSize(file, size);
    const growth = (this.isLarge(file, size) ? 0 : size) - (member?.bytes ?? 0);
    if (growth > 0 && this.bytes + growth > MAX_PROJECT_BYTES) {
      const which = this.keepsLarge ? `files of up to ${sizeText(MAX_SMALL_FILE_BYTES)}` : "files";
      throw new ProjectFull(
        "ENOSPC",
        `A project's ${which} can come to ${sizeText(MAX_PROJECT_BYTES)} together.`,
      );
    }
  }

  private expendable(): [string, { file: File }][] {
    return [...this.members].filter(([, { file }]) => this.isExpendable(file));
  }

  private dropExpendable(reason: Refusal): void {
    this.crowding = reason;
    for (const [path, { file }] of this.expendable()) this.drop(file, path, reason);
  }

  private drop(file: File, path: string, reason: Refusal): void {
    this.leave(file);
    this.sayOnce(
      `What was unpacked or cached in ${placeOf(path)} lasts only for this run. ${reason.message}`,
    );
  }
}
