// Makes a wheel's members ordinary files, each of which is inflated when it is first opened.

import { inflateSync } from "fflate";
import { Refusal } from "../files/refusal.ts";
import { childrenOf, type FileSystem, type Node } from "../files/system.ts";

const HEADER_BYTES = 30;
const PLAIN_FILE = 0o100666;
const PROGRAM = 0o100755;

/** As torchyard_client/browser/unpacking.py lists it. `header` is where its local header lies in the wheel. */
type Member = [
  path: string,
  header: number,
  packedSize: number,
  size: number,
  isDeflated: boolean,
  isProgram: boolean,
];

/** Throws an Error, with a sentence, if something is in a file's way. */
export function mountMembers(system: FileSystem, wheel: Uint8Array, members: readonly Member[]): void {
  const folders = new Map<string, Node>();
  for (const member of members) {
    const [path, , , size, , isProgram] = member;
    const cut = path.lastIndexOf("/");
    const place = path.slice(0, cut);
    try {
      if (!folders.has(place)) {
        system.mkdirTree(place);
        folders.set(place, system.lookupPath(place, { follow: true }).node);
      }
      if (Object.hasOwn(childrenOf(folders.get(place) as Node), path.slice(cut + 1))) system.unlink(path);
      const node = system.mknod(path, isProgram ? PROGRAM : PLAIN_FILE, 0);
      node.usedBytes = size;
      fillOnFirstUse(node, () => contentOf(wheel, member));
    } catch {
      throw new Error(`${path} could not be written.`);
    }
  }
}

function fillOnFirstUse(node: Node, make: () => Uint8Array): void {
  let contents: Uint8Array | undefined;
  Object.defineProperty(node, "contents", {
    get: () => (contents ??= make()),
    set: (given) => (contents = given),
  });
}

function contentOf(wheel: Uint8Array, [path, header, packedSize, size, isDeflated]: Member): Uint8Array {
  try {
    const view = new DataView(wheel.buffer, wheel.byteOffset + header, HEADER_BYTES);
    const start = header + HEADER_BYTES + view.getUint16(26, true) + view.getUint16(28, true);
    const packed = wheel.subarray(start, start + packedSize);
    const content = isDeflated ? inflateSync(packed, { out: new Uint8Array(size) }) : packed.slice();
    if (content.length === size) return content;
  } catch {
    // As for a wrong size.
  }
  throw new Refusal("EIO", `${path} is damaged in its wheel.`);
}
