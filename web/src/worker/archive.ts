// Lays out python.zip in Python's file system. Files are no part of a snapshot, so every worker does this.

import type { PyodideAPI } from "pyodide";

const FILE_SIGNATURE = 0x04034b50;
const HEADER_BYTES = 30;

/** The server stores the entries uncompressed, so each file is a view of the archive and nothing is copied. */
export function layOut(files: PyodideAPI["FS"], archive: ArrayBuffer, root: string): void {
  const header = new DataView(archive);
  const decoder = new TextDecoder();
  const folders = new Set<string>();
  for (let at = 0; header.getUint32(at, true) === FILE_SIGNATURE; ) {
    const size = header.getUint32(at + 18, true);
    const nameSize = header.getUint16(at + 26, true);
    const start = at + HEADER_BYTES + nameSize + header.getUint16(at + 28, true);
    const path = `${root}/${decoder.decode(new Uint8Array(archive, at + HEADER_BYTES, nameSize))}`;
    const folder = path.slice(0, path.lastIndexOf("/"));
    if (!folders.has(folder)) files.mkdirTree(folder);
    folders.add(folder);
    files.writeFile(path, new Uint8Array(archive, start, size), { canOwn: true });
    at = start + size;
  }
}
