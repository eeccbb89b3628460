// The project's folder in Python's file system. What a script changes there goes to the page at once, since the
// worker may be ended with no warning. A flood of changes is gathered, and goes at a steady rate.

import { LIMITS } from "../protocol/limits.ts";
import {
  type FileChanges,
  type FromSandbox,
  type HeldContent,
  isLarge,
  type Start,
  type TreeChanges,
} from "../protocol/sandbox.ts";
import type { Alarms } from "./alarms.ts";

export const WORKSPACE = "/workspace";

const MESSAGE_MS = 50;
const BYTES_PER_MS = 20_000;
const BURST_MS = 2000;
/** A file that is still open goes when it has been left alone this long, so that half a checkpoint seldom does. */
const QUIET_MS = 200;
const LONGEST_UNSENT_MS = 2000;

const ACCESS_MODE = 3;

interface Stream {
  node: object | null;
  flags: number;
  tty?: object;
}

/** What is used here of Emscripten's file system. Python's system calls go through these same methods. */
interface FileSystem {
  streams: (Stream | null)[];
  write(stream: Stream, ...rest: unknown[]): number;
  close(stream: Stream): void;
  truncate(target: string | object, size: number): void;
  unlink(path: string): void;
  rename(from: string, to: string): void;
  mkdirTree(path: string): void;
  rmdir(path: string): void;
  chdir(path: string): void;
  readdir(path: string): string[];
  readFile(path: string): Uint8Array<ArrayBuffer>;
  writeFile(path: string, content: HeldContent): void;
  stat(path: string): { mode: number; size: number };
  lookupPath(path: string): { path: string; node: { mode: number } };
  getPath(node: object): string;
  isDir(mode: number): boolean;
  isFile(mode: number): boolean;
}

interface Change {
  since: number;
  /** When it may be sent. */
  ripeAt: number;
}

export class Files {
  /** The files that the page has been told of. */
  private readonly known = new Set<string>();
  private readonly oversized = new Set<string>();
  private readonly changes = new Map<string, Change>();
  /** When the messages sent so far would all have gone, had they gone at the steady rate. */
  private paidUntil = 0;
  private isAlarmSet = false;
  private isOwnAccess = false;

  constructor(
    private readonly system: FileSystem,
    private readonly post: (message: FromSandbox, transfer?: Transferable[]) => void,
    private readonly alarms: Alarms,
  ) {}

  layOut({ files, folders }: Start): void {
    this.apply({
      type: "files",
      written: [...files],
      removed: [],
      madeFolders: ["", ...folders],
      removedFolders: [],
    });
    this.system.chdir(WORKSPACE);
    this.watch();
  }

  /** Takes the page's changes. */
  apply({ written, removed, madeFolders, removedFolders }: TreeChanges): void {
    for (const path of removed) {
      this.known.delete(path);
      this.unwatched(() => this.system.unlink(`${WORKSPACE}/${path}`));
    }
    // The innermost first. One that holds a file of the run's alone stays.
    for (const path of removedFolders.toSorted().reverse())
      this.unwatched(() => this.system.rmdir(`${WORKSPACE}/${path}`));
    for (const path of madeFolders) this.unwatched(() => this.system.mkdirTree(`${WORKSPACE}/${path}`));
    for (const { path, content } of written) {
      if (isLarge(content)) continue;
      const target = `${WORKSPACE}/${path}`;
      this.known.add(path);
      this.unwatched(() => {
        this.system.mkdirTree(target.slice(0, target.lastIndexOf("/")));
        this.system.writeFile(target, content);
      });
    }
  }

  readonly hasOpenFiles = (): boolean => this.system.streams.some((stream) => stream && this.writes(stream));

  /** Sends every change, however recent. */
  readonly flush = (): void => {
    while (this.changes.size > 0) this.send(Number.POSITIVE_INFINITY);
  };

  private watch(): void {
    const { system } = this;
    const { write, close, unlink, rename, truncate } = system;
    system.write = (stream, ...rest) => {
      const count = write(stream, ...rest);
      if (!stream.tty) this.note(this.writes(stream), QUIET_MS);
      return count;
    };
    system.close = (stream) => {
      const path = this.writes(stream);
      close(stream);
      this.note(path);
    };
    system.truncate = (target, size) => {
      truncate(target, size);
      // Opening a file for writing passes a node. What it held is worth keeping until more is written.
      if (typeof target === "string") this.note(this.filesAt(target)[0]);
    };
    system.unlink = (target) => {
      const [path] = this.filesAt(target);
      unlink(target);
      this.note(path);
    };
    system.rename = (from, to) => {
      const before = this.filesAt(from);
      rename(from, to);
      this.note([...before, ...this.filesAt(to)]);
    };
  }

  /** The project's path that a stream can write to, if any. */
  private writes({ node, flags }: Stream): string | undefined {
    return flags & ACCESS_MODE && node ? inProject(this.system.getPath(node)) : undefined;
  }

  private filesAt(target: string): string[] {
    const found = this.unwatched(() => this.system.lookupPath(target));
    if (!found) return [];
    if (!this.system.isDir(found.node.mode))
      return [inProject(found.path)].filter((path) => path !== undefined);
    const names = this.system.readdir(found.path).filter((name) => name !== "." && name !== "..");
    return names.flatMap((name) => this.filesAt(`${found.path}/${name}`));
  }

  private note(paths: string | string[] | undefined, delayMs = 0): void {
    if (paths === undefined || this.isOwnAccess) return;
    const now = performance.now();
    for (const path of [paths].flat()) {
      const since = this.changes.get(path)?.since ?? now;
      this.changes.set(path, { since, ripeAt: Math.min(now + delayMs, since + LONGEST_UNSENT_MS) });
    }
    if (delayMs === 0) this.sendIfAllowed();
    else this.setAlarm();
  }

  private sendIfAllowed(): void {
    const now = performance.now();
    if (this.paidUntil - now < BURST_MS) this.send(now);
    if (this.changes.size > 0) this.setAlarm();
  }

  private setAlarm(): void {
    if (!this.isAlarmSet) this.alarms.set(this.ring, MESSAGE_MS);
    this.isAlarmSet = true;
  }

  private readonly ring = (): undefined => {
    this.isAlarmSet = false;
    this.sendIfAllowed();
  };

  /** Sends as many of the changes that are ripe by `time` as fit in one message. */
  private send(time: number): void {
    const message: FileChanges = { type: "files", written: [], removed: [] };
    const buffers: ArrayBuffer[] = [];
    let bytes = 0;
    for (const [path, { ripeAt }] of this.changes) {
      if (ripeAt > time) continue;
      if (message.written.length + message.removed.length === LIMITS.changedPaths) break;
      const status = this.unwatched(() => this.system.stat(`${WORKSPACE}/${path}`));
      const size = status && this.system.isFile(status.mode) ? status.size : undefined;
      if (size !== undefined && size <= LIMITS.fileBytes && bytes + size > LIMITS.fileBytes) break;
      this.changes.delete(path);
      if (size === undefined) {
        if (this.known.delete(path)) message.removed.push(path);
      } else if (size > LIMITS.fileBytes) {
        if (!this.oversized.has(path)) this.post({ type: "oversized", path, size });
        this.oversized.add(path);
      } else {
        const content = this.unwatched(() => this.system.readFile(`${WORKSPACE}/${path}`));
        if (!content) continue;
        bytes += size;
        this.known.add(path);
        message.written.push({ path, content });
        buffers.push(content.buffer);
      }
    }
    if (message.written.length + message.removed.length === 0) return;
    this.post(message, buffers);
    this.paidUntil = Math.max(this.paidUntil, performance.now()) + MESSAGE_MS + bytes / BYTES_PER_MS;
  }

  /** Gives nothing if the file system refuses: a script may have removed or locked anything. */
  private unwatched<Result>(access: () => Result): Result | undefined {
    const outer = this.isOwnAccess;
    this.isOwnAccess = true;
    try {
      return access();
    } catch {
      return undefined;
    } finally {
      this.isOwnAccess = outer;
    }
  }
}

function inProject(path: string): string | undefined {
  const isKept = path.startsWith(`${WORKSPACE}/`) && !path.includes("/__pycache__/");
  return isKept ? path.slice(WORKSPACE.length + 1) : undefined;
}
