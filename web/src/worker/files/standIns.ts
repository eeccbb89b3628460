// Files that only stand for a file in the server's cache, or for a part of one: saved downloads, and the members
// of an archive that the server has unpacked. torchyard_client/browser/disk.py and archives.py call this.

import type { Source } from "./body.ts";
import type { Edits } from "./edits.ts";
import { type File, placeOf } from "./ledger.ts";
import { type Remote, storeOf } from "./remote.ts";
import { type FileSystem, ifPossible, type Node } from "./system.ts";
import type { Voice } from "./voice.ts";

/** What is needed here of `Files`. */
interface Folder {
  nodeAt(target: string, follow: boolean): Node | undefined;
  fileOf(node: Node): File | undefined;
  adopt(node: Node): File;
  projectPath(node: Node): string | undefined;
  projectFiles(): File[];
  change(file: File, size: number, count: number, apply: () => void): void;
}

export class StandIns {
  /** Whether the files that are being made will be an archive's members, and so stay out of the project. */
  makesMembers = false;

  constructor(
    private readonly system: FileSystem,
    private readonly remote: Remote,
    private readonly edits: Edits,
    private readonly voice: Voice,
    private readonly folder: Folder,
  ) {}

  /** What the engine can read for the file with this descriptor or path: the JSON of Python's `Stored`. */
  readonly storedAt = (place: number | string): string | undefined => {
    const node =
      typeof place === "string" ? this.folder.nodeAt(place, true) : this.system.streams[place]?.node;
    const source = node && this.folder.fileOf(node)?.body.source;
    if (!source) return undefined;
    return ifPossible(() => {
      if (source.cachedAt === undefined) this.remote.getGrant();
      return JSON.stringify([storeOf(source.cachedAt), source.sha256, source.cachedAt ?? 0, source.size]);
    });
  };

  /** Writes part of a cached file to an open, empty one. A refusal is met again by the script's next write. */
  readonly write = (descriptor: number, sha256: string, cachedAt: number, size: number): boolean => {
    const file = this.withBody(this.system.streams[descriptor]?.node);
    if (!file) return false;
    ifPossible(() =>
      this.folder.change(file, size, size, () => file.body.become({ sha256, size, cachedAt })),
    );
    return !file.edit?.failure && file.body.source?.sha256 === sha256;
  };

  /** Makes an empty file stand for a member of the archive with that hash, unless the file is the project's. */
  readonly unpackTo = (target: string, sourceJson: string, archive: string): boolean =>
    this.placeMember(target, JSON.parse(sourceJson), archive);

  /** Copies a stand-in to a new place, or says no. */
  readonly copy = (from: string, to: string): boolean => {
    const node = this.folder.nodeAt(from, true);
    const original = node && this.folder.fileOf(node);
    const source = original?.body.source;
    if (!original || source?.cachedAt === undefined || this.folder.nodeAt(to, false)) return false;
    const isMember = original.origin === "server";
    this.makesMembers = isMember;
    const stream = ifPossible(() => this.system.open(to, "w"));
    this.makesMembers = false;
    if (!stream) return false;
    const isCopied = isMember
      ? this.placeMember(to, source, original.unpackedFrom)
      : this.write(stream.fd, source.sha256, source.cachedAt, source.size);
    return (
      ifPossible(() => {
        this.system.close(stream);
        return isCopied;
      }) ?? false
    );
  };

  /**
   * For a download of this run's whose members will not be kept. It leaves the project too, or the next run
   * would find it, and take it for unpacked.
   */
  readonly leaveInCache = (target: string, sha256: string): void => {
    const node = this.folder.nodeAt(target, true);
    const file = node && this.folder.fileOf(node);
    if (file?.origin !== "script" || file.path === undefined || file.edit) return;
    if (file.body.source?.sha256 !== sha256) return;
    this.voice.sayOnce(`${file.path} lasts only for this run, like its pictures. The server has it cached.`);
    file.origin = "server";
    file.body.become({ sha256, size: file.body.size, cachedAt: 0 });
    this.edits.remove(file);
  };

  /** An archive of the project's has been deleted, so it cannot be unpacked again. */
  keepMembersOf(archive: string): void {
    for (const file of this.folder.projectFiles()) {
      if (file.origin !== "server" || file.unpackedFrom !== archive) continue;
      file.origin = "archive";
      this.edits.add(file);
    }
  }

  private placeMember(target: string, source: Source, archive: string | undefined): boolean {
    const file = this.withBody(this.folder.nodeAt(target, true));
    if (!file || file.path !== undefined) return false;
    Object.assign(file, { origin: "server", unpackedFrom: archive }).body.become(source);
    const path = this.folder.projectPath(file.node);
    if (path) {
      this.voice.sayOnce(
        `What was unpacked in ${placeOf(path)} stays on the server, and lasts only for this run.`,
      );
    }
    return true;
  }

  private withBody(node: Node | undefined): File | undefined {
    if (!node || !this.system.isFile(node.mode)) return undefined;
    return this.folder.fileOf(node) ?? this.folder.adopt(node);
  }
}
