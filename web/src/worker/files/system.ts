// What is used here of Emscripten's file system. Python's system calls go through these same methods.

const ACCESS_MODE = 3;

export type Heap = Int8Array | Uint8Array;

export interface Node {
  name: string;
  parent: Node;
  mode: number;
  mtime: number;
  ctime: number;
  usedBytes: number;
  /** A folder's nodes by name, or a plain file's bytes. */
  contents: Record<string, Node> | Uint8Array;
  node_ops: { setattr(node: Node, attributes: { size?: number | undefined }): void };
  stream_ops: StreamOps;
}

export interface Stream {
  fd: number;
  node: Node;
  flags: number;
  stream_ops: StreamOps;
}

export interface StreamOps {
  read(stream: Stream, into: Heap, offset: number, length: number, position: number): number;
  write(stream: Stream, from: Heap, offset: number, length: number, position: number): number;
  mmap(stream: Stream, length: number, position: number, protection: number, flags: number): { ptr: number };
  msync(stream: Stream, from: Uint8Array, position: number, length: number): number;
  close?(stream: Stream): void;
}

export interface FileSystem {
  streams: (Stream | null)[];
  filesystems: { MEMFS: { node_ops: Node["node_ops"]; stream_ops: StreamOps } };
  mknod(path: string, mode: number, device: number): Node;
  symlink(target: string, path: string): Node;
  truncate(target: string | Node, size: number): void;
  open(path: string, flags: "w"): Stream;
  close(stream: Stream): void;
  unlink(path: string): void;
  rename(from: string, to: string): void;
  mkdirTree(path: string): void;
  rmdir(path: string): void;
  chdir(path: string): void;
  lookupPath(path: string, options?: { follow: boolean }): { node: Node };
  getPath(node: Node): string;
  hashAddNode(node: Node): void;
  isDir(mode: number): boolean;
  isFile(mode: number): boolean;
}

export function canWrite({ flags }: Stream): boolean {
  return (flags & ACCESS_MODE) !== 0;
}

export function childrenOf(folder: Node): Record<string, Node> {
  return folder.contents as Record<string, Node>;
}

export function bytesIn({ buffer, byteOffset }: Heap, offset: number, length: number): Uint8Array {
  return new Uint8Array(buffer, byteOffset + offset, length);
}

/** Gives nothing if the file system refuses: a script may have removed or locked anything. */
export function ifPossible<Result>(access: () => Result): Result | undefined {
  try {
    return access();
  } catch {
    return undefined;
  }
}
