// Lays out zip archives in Python's file system. Files are no part of a snapshot, so every worker does this, and
// since a run opens few of them, each is read from its archive only when it is first used.

import type { PyodideAPI } from "pyodide";

const END_BYTES = 22;
const LISTING_BYTES = 46;
const HEADER_BYTES = 30;
const FOLDER_MODE = 0o40777;
const FILE_MODE = 0o100666;
const EIO = 29;

/** Of Emscripten's MEMFS. */
interface Node {
  contents: Record<string, Node>;
  usedBytes: number;
  node_ops: { mknod(parent: Node, name: string, mode: number, device: number): Node };
}

interface Entry {
  path: string;
  size: number;
  read(): Uint8Array;
}

export type Archive = readonly Entry[];

/** `whole` reads it all at once, which is quicker where most of it will be used. */
export async function openArchive(blob: Blob, whole = false): Promise<Archive> {
  const held = whole ? await blob.arrayBuffer() : undefined;
  const bytesAt = (start: number, size: number) =>
    held
      ? new Uint8Array(held, start, size)
      : new Uint8Array(new FileReaderSync().readAsArrayBuffer(blob.slice(start, start + size)));

  const end = new DataView(await blob.slice(-END_BYTES).arrayBuffer());
  const listing = await blob.slice(end.getUint32(16, true), -END_BYTES).arrayBuffer();
  const fields = new DataView(listing);
  const decoder = new TextDecoder();
  const entries: Entry[] = [];
  for (let at = 0; at < listing.byteLength; ) {
    const size = fields.getUint32(at + 24, true);
    const nameSize = fields.getUint16(at + 28, true);
    // The server stores each file uncompressed, with no extra fields and no comment.
    const start = fields.getUint32(at + 42, true) + HEADER_BYTES + nameSize;
    const path = decoder.decode(new Uint8Array(listing, at + LISTING_BYTES, nameSize));
    entries.push({ path, size, read: () => bytesAt(start, size) });
    at += LISTING_BYTES + nameSize;
  }
  return entries;
}

export function layOut(files: PyodideAPI["FS"], archive: Archive, root: string): void {
  files.mkdirTree(root);
  const top = files.lookupPath(root, {}).node as unknown as Node;
  for (const { path, size, read } of archive) {
    const folders = path.split("/");
    const name = folders.pop();
    let folder = top;
    for (const each of folders)
      folder = folder.contents[each] ?? folder.node_ops.mknod(folder, each, FOLDER_MODE, 0);
    if (!name) continue;
    const file = folder.node_ops.mknod(folder, name, FILE_MODE, 0);
    file.usedBytes = size;
    let contents: Uint8Array | undefined;
    Object.defineProperty(file, "contents", {
      get() {
        try {
          contents ??= read();
          return contents;
        } catch {
          throw new files.ErrnoError(EIO); // the site's data was cleared; any other error would end Python
        }
      },
      set: (written) => (contents = written),
    });
  }
}
