// The project's folder in Python's file system. Each file there has a `Body` in place of Emscripten's array, and
// the system calls that change one go through `Edits`.

import { isLarge, type Start, type TreeChanges } from "../../protocol/sandbox.ts";
import type { Alarms } from "../alarms.ts";
import { Body } from "./body.ts";
import { Edits } from "./edits.ts";
import { type File, Ledger } from "./ledger.ts";
import { Mappings } from "./mappings.ts";
import { Outbox } from "./outbox.ts";
import { type Code, Refusal, refusalOf } from "./refusal.ts";
import { Remote } from "./remote.ts";
import { StandIns } from "./standIns.ts";
import { bytesIn, canWrite, childrenOf, type FileSystem, ifPossible, type Node } from "./system.ts";
import type { Voice } from "./voice.ts";

export const WORKSPACE = "/workspace";

const SCRATCH = "/tmp/";
const PLAIN_FILE = 0o100666;
const PROGRESS_FROM_BYTES = 2 ** 24;

export class Files {
  /** How many of the script's calls that unpack an archive are under way. */
  unpacking = 0;
  readonly standIns: StandIns;
  private readonly files = new WeakMap<Node, File>();
  private readonly mappings = new Mappings(() => this.emptyBody());
  private readonly remote: Remote;
  private readonly ledger: Ledger;
  private readonly outbox: Outbox;
  private readonly edits: Edits;
  /** As they were before they were watched. */
  private readonly plain: Pick<FileSystem, "mknod" | "symlink" | "truncate" | "unlink" | "rename">;

  constructor(
    private readonly system: FileSystem,
    private readonly heap: () => Uint8Array,
    private readonly voice: Voice,
    alarms: Alarms,
    start: Start,
  ) {
    this.plain = { ...system };
    this.remote = new Remote(start, voice.post);
    this.ledger = new Ledger(start.keepsLarge, this.remote, voice.sayOnce);
    this.outbox = new Outbox(this.ledger, this.remote, voice, alarms);
    this.edits = new Edits(this.ledger, this.outbox, voice, ({ node }) => this.projectPath(node));
    this.standIns = new StandIns(system, this.remote, this.edits, voice, {
      nodeAt: (target, follow) => this.nodeAt(target, follow),
      fileOf: (node) => this.files.get(node),
      adopt: (node) => this.adopt(node),
      projectPath: (node) => this.projectPath(node),
      projectFiles: () => [this.nodeAt(WORKSPACE, false)].flatMap((root) => (root ? this.filesIn(root) : [])),
      change: (...change) => this.change(...change),
    });
    const madeFolders = ["", ...start.folders];
    this.apply({ type: "files", written: [...start.files], removed: [], madeFolders, removedFolders: [] });
    system.chdir(WORKSPACE);
    this.watch();
  }

  /** Takes the page's changes. */
  apply({ written, removed, madeFolders, removedFolders }: TreeChanges): void {
    const { system, ledger, outbox } = this;
    for (const path of removed) {
      const file = ledger.at(path);
      if (file) ledger.leave(file);
      outbox.known.delete(path);
      ifPossible(() => this.plain.unlink(`${WORKSPACE}/${path}`));
    }
    // The innermost first. One that holds a file of the run's alone stays.
    for (const path of removedFolders.toSorted().reverse())
      ifPossible(() => system.rmdir(`${WORKSPACE}/${path}`));
    for (const path of madeFolders) ifPossible(() => system.mkdirTree(`${WORKSPACE}/${path}`));
    for (const { path, content } of written) {
      const sha256 = isLarge(content) ? content.sha256 : undefined;
      if (sha256 && outbox.known.get(path) === sha256) continue;
      const file = ifPossible(() => this.fileFor(`${WORKSPACE}/${path}`));
      if (!file) continue;
      const body = this.emptyBody();
      if (isLarge(content)) body.become(content);
      else body.write(typeof content === "string" ? new TextEncoder().encode(content) : content, 0);
      Object.assign(file, { body, origin: "project", roomFor: body.size, unstored: 0 });
      file.node.mtime = file.node.ctime = Date.now();
      if (file.edit) file.edit.earlier = body.copy();
      if (sha256) this.remote.isGranted = false;
      ledger.enter(file, path);
      outbox.known.set(path, sha256);
      outbox.forget(path);
    }
  }

  /** Why the server has no room for the project's last save, or null once it has. */
  noteFull(reason: string | null): void {
    this.ledger.serverFull = reason;
  }

  noteStop(): void {
    this.edits.noteStop();
  }

  readonly hasOpenFiles = (): boolean =>
    this.system.streams.some((stream) => stream && canWrite(stream) && this.files.get(stream.node)?.path);

  readonly isExpendable = (target: string): boolean => {
    const file = this.fileAt(target);
    return file !== undefined && this.ledger.isExpendable(file, this.projectPath(file.node));
  };

  /** Sends every change to a small file, however recent. */
  readonly flush = (): void => this.outbox.flush();

  /** For an execution's end. Says whether all was kept. If not, `takeRefusal` has the reason. */
  readonly finish = (): boolean => {
    try {
      this.edits.finishAll();
      return true;
    } catch (error) {
      Refusal.latest = refusalOf(error);
      return false;
    }
  };

  readonly takeRefusal = (): [Code, string] => {
    const refusal = Refusal.latest ?? new Refusal("EIO", "The file could not be used.");
    refusal.wasRaised = true;
    return [refusal.code, refusal.message];
  };

  private watch(): void {
    const { system, plain, edits } = this;
    system.mknod = (target, mode, device) => {
      const node = plain.mknod(target, mode, device);
      const place = system.getPath(node);
      if (!system.isFile(mode) || !(place.startsWith(SCRATCH) || this.projectPath(node))) return node;
      try {
        edits.create(this.adopt(node));
      } catch (error) {
        plain.unlink(place);
        throw error;
      }
      return node;
    };
    system.symlink = (target, place) => this.mentionLink(plain.symlink(target, place));
    system.truncate = (target, size) => {
      // Opening a file for writing passes a node.
      const file = typeof target === "string" ? undefined : this.files.get(target);
      if (!file) return plain.truncate(target, size);
      if (file.origin === "server" && !this.standIns.makesMembers) file.origin = "script";
      edits.empty(file, this.emptyBody());
      file.node.mtime = file.node.ctime = Date.now();
    };
    system.unlink = (target) => {
      const file = this.fileAt(target, false);
      plain.unlink(target);
      if (!file) return;
      const archive = file.body.stored;
      edits.remove(file);
      if (archive) this.standIns.keepMembersOf(archive.sha256);
    };
    system.rename = (from, to) => {
      const [node, replaced] = [from, to].map((target) => this.nodeAt(target, false));
      const origin = node && system.getPath(node);
      plain.rename(from, to);
      if (!node || !origin || node === replaced) return;
      edits.move(this.filesIn(node), replaced && this.files.get(replaced), () => {
        plain.rename(system.getPath(node), origin);
        if (!replaced) return;
        childrenOf(replaced.parent)[replaced.name] = replaced;
        system.hashAddNode(replaced);
      });
    };
  }

  /** Gives a plain file its `Body`. */
  private adopt(node: Node): File {
    const origin = this.standIns.makesMembers ? "server" : this.unpacking > 0 ? "archive" : "script";
    const file: File = { node, body: this.emptyBody(), origin, roomFor: 0, unstored: 0, restsUntil: 0 };
    file.body.write((node.contents as Uint8Array).subarray(0, node.usedBytes), 0);
    this.files.set(node, file);
    node.contents = new Uint8Array();
    Object.defineProperty(node, "usedBytes", { get: () => file.body.size });
    this.takeOver(file);
    for (const stream of this.system.streams) if (stream?.node === node) stream.stream_ops = node.stream_ops;
    return file;
  }

  private takeOver(file: File): void {
    const { node } = file;
    const { node_ops, stream_ops } = node;
    const hasWriter = (besides?: object) =>
      this.system.streams.some((stream) => stream !== besides && stream?.node === node && canWrite(stream));
    let refusal: Refusal | undefined;
    const noting = <Result>(call: () => Result): Result => {
      try {
        return call();
      } catch (error) {
        Refusal.latest = refusal = refusalOf(error);
        throw refusal;
      }
    };
    const write = (bytes: Uint8Array, position: number) => {
      const size = Math.max(file.body.size, position + bytes.length);
      if (bytes.length > 0) this.change(file, size, bytes.length, () => file.body.write(bytes, position));
      return bytes.length;
    };

    node.node_ops = {
      ...node_ops,
      setattr: (_, { size, ...others }) => {
        node_ops.setattr(node, others);
        if (size === undefined || size === file.body.size) return;
        try {
          this.change(file, size, Math.max(0, size - file.body.size), () => file.body.resize(size));
        } finally {
          if (!hasWriter()) this.edits.finish(file);
        }
      },
    };
    node.stream_ops = {
      ...stream_ops,
      read: (_, into, offset, length, position) =>
        noting(() => this.read(file, bytesIn(into, offset, length), position)),
      write: (_, from, offset, length, position) =>
        noting(() => write(bytesIn(from, offset, length), position)),
      mmap: (stream, length, position, protection, flags) => {
        const mapping = stream_ops.mmap(stream, length, position, protection, flags);
        const bytes = bytesIn(this.heap(), mapping.ptr >>> 0, length);
        noting(() => {
          const count = this.read(file, bytes, position);
          this.mappings.add(stream, bytes.subarray(0, count), position, protection, flags);
        });
        return mapping;
      },
      msync: (stream, from, position, length) => {
        const inFile = Math.max(0, Math.min(length, file.body.size - position));
        noting(() => this.mappings.writeBack(stream, from.subarray(0, inFile), position, write));
        return 0;
      },
      close: (stream) => {
        this.voice.endProgress();
        if (!hasWriter(stream)) noting(() => this.edits.finish(file));
        if (!refusal || refusal.wasRaised) return;
        Refusal.latest = refusal;
        throw refusal;
      },
    };
  }

  private change(file: File, size: number, count: number, apply: () => void): void {
    if (file.origin === "server") file.origin = this.unpacking > 0 ? "archive" : "script";
    if (this.unpacking > 0) this.outbox.unpackedAt = performance.now();
    else if (file.origin === "archive" && file.path !== undefined) file.origin = "script";
    this.edits.change(file, size, count, apply);
    file.node.mtime = file.node.ctime = Date.now();
  }

  private read({ body, node }: File, into: Uint8Array, position: number): number {
    try {
      if (body.size > PROGRESS_FROM_BYTES && body.sourceOf(position, position + 1)) {
        this.voice.showProgress(`Reading ${node.name}`, position / body.size);
      }
      return body.read(into, position);
    } catch (error) {
      const { code, message } = refusalOf(error);
      throw new Refusal(code, `${node.name} could not be fetched. ${message}`);
    }
  }

  private emptyBody(): Body {
    return new Body(this.remote.fetchBlock);
  }

  private nodeAt(target: string, follow: boolean): Node | undefined {
    return ifPossible(() => this.system.lookupPath(target, { follow }).node);
  }

  private fileAt(target: string, follow = true): File | undefined {
    const node = this.nodeAt(target, follow);
    return node && this.files.get(node);
  }

  /** The file at that place, made if need be. */
  private fileFor(target: string): File {
    this.system.mkdirTree(target.slice(0, target.lastIndexOf("/")));
    return this.fileAt(target, false) ?? this.adopt(this.plain.mknod(target, PLAIN_FILE, 0));
  }

  /** Those of a file or a folder that are, or now belong, in the project. */
  private filesIn(node: Node): File[] {
    if (this.system.isDir(node.mode))
      return Object.values(childrenOf(node)).flatMap((child) => this.filesIn(child));
    const isFile = this.system.isFile(node.mode);
    if (!isFile) this.mentionLink(node);
    const file = this.files.get(node) ?? (isFile && this.projectPath(node) ? this.adopt(node) : undefined);
    return file ? [file] : [];
  }

  private mentionLink(node: Node): Node {
    const path = this.projectPath(node);
    const place = path?.includes("/") ? `Those in ${path.split("/")[0]}/ last` : `${path} lasts`;
    if (path) this.voice.sayOnce(`A project cannot hold symbolic links. ${place} only for this run.`);
    return node;
  }

  private projectPath(node: Node): string | undefined {
    const path = this.system.getPath(node);
    const isLinked = childrenOf(node.parent)[node.name] === node;
    const isKept = isLinked && path.startsWith(`${WORKSPACE}/`) && !path.includes("/__pycache__/");
    return isKept ? path.slice(WORKSPACE.length + 1) : undefined;
  }
}
