// Reads a zip's directory, so that its sizes and names can be refused before anything is unpacked.
//
// fflate does the inflating. Its own zip readers are not used, because they check no checksum, and unpack
// a file to its end however much longer that is than the zip declared.

import { Inflate } from "fflate";
import { nextTurn } from "../lib/yield.ts";
import { checkCount, MAX_PROJECT_BYTES, sizeText } from "../protocol/limits.ts";
import type { Incoming } from "./incoming.ts";
import { isClutter } from "./paths.ts";

const END = 0x06054b50;
const END_64_LOCATOR = 0x07064b50;
const ENTRY = 0x02014b50;
const IS_IN_EXTRA = 0xffffffff;
const STORED = 0;
const DEFLATED = 8;
/** Inflates to 16 MB at most. */
const PIECE_BYTES = 16_384;
const PIECES_A_TURN = 128;

interface Entry {
  path: string;
  isEncrypted: boolean;
  method: number;
  checksum: number;
  size: number;
  packedSize: number;
  offset: number;
}

interface Unzipped {
  files: Incoming[];
  emptyFolders: string[];
}

export async function openZip(zip: Incoming): Promise<Unzipped> {
  if (zip.size > MAX_PROJECT_BYTES) {
    throw new Error(
      `${zip.path} is ${sizeText(zip.size)}, and a zip can be up to ${sizeText(MAX_PROJECT_BYTES)}.`,
    );
  }
  const view = new DataView((await zip.read()).buffer);
  const entries: Entry[] = [];
  try {
    for (const entry of directory(view)) {
      if (entry.path && !isClutter(entry.path)) checkCount(entries.push(entry));
    }
  } catch (error) {
    throw error instanceof RangeError ? new Error(`${zip.path} is not a zip file, or is cut short.`) : error;
  }
  const files = entries.filter(({ path }) => !path.endsWith("/"));
  for (const { path, isEncrypted, method } of files) {
    if (isEncrypted) throw new Error(`${zip.path} has a password. Unpack it yourself, and bring the folder.`);
    if (method !== STORED && method !== DEFLATED) {
      throw new Error(
        `${path} is packed in an unusual way. Unpack ${zip.path} yourself, and bring the folder.`,
      );
    }
  }
  const isEmptyFolder = ({ path }: Entry) =>
    path.endsWith("/") && !files.some((file) => file.path.startsWith(path));
  return {
    files: files.map((entry) => ({ path: entry.path, size: entry.size, read: () => unpack(view, entry) })),
    emptyFolders: entries.filter(isEmptyFolder).map(({ path }) => path.slice(0, -1)),
  };
}

/** Throws a RangeError where the bytes are no zip. */
function* directory(view: DataView<ArrayBuffer>): Generator<Entry> {
  const short = (at: number) => view.getUint16(at, true);
  const word = (at: number) => view.getUint32(at, true);
  const long = (at: number) => Number(view.getBigUint64(at, true));

  let end = view.byteLength - 22;
  while (word(end) !== END) {
    if (view.byteLength - --end > 0x10016) throw new RangeError();
  }
  const end64 = end >= 20 && word(end - 20) === END_64_LOCATOR ? long(end - 12) : undefined;
  const count = end64 === undefined ? short(end + 10) : long(end64 + 32);
  let at = end64 === undefined ? word(end + 16) : long(end64 + 48);

  for (let index = 0; index < count; index++) {
    if (word(at) !== ENTRY) throw new RangeError();
    // Zip64 moves the numbers that do not fit into the extra field with id 1, in this order.
    let extra = at + 46 + short(at + 28);
    const extrasEnd = extra + short(at + 30);
    while (extra + 4 <= extrasEnd && short(extra) !== 1) extra += 4 + short(extra + 2);
    let taken = 0;
    const wide = (field: number) =>
      word(field) === IS_IN_EXTRA ? long(extra + 4 + 8 * taken++) : word(field);
    yield {
      path: decodePath(new Uint8Array(view.buffer, at + 46, short(at + 28))),
      isEncrypted: (short(at + 8) & 1) === 1,
      method: short(at + 10),
      checksum: word(at + 16),
      size: wide(at + 24),
      packedSize: wide(at + 20),
      offset: wide(at + 42),
    };
    at = extrasEnd + short(at + 32);
  }
}

function decodePath(bytes: Uint8Array): string {
  const path = new TextDecoder().decode(bytes).normalize();
  return path.replaceAll("\\", "/").replace(/^(\.\/)+/, "");
}

async function unpack(view: DataView<ArrayBuffer>, entry: Entry): Promise<Uint8Array<ArrayBuffer>> {
  const { offset, packedSize, size } = entry;
  const bytes = new Uint8Array(size);
  let filled = 0;
  function take(piece: Uint8Array): void {
    bytes.set(piece, filled); // throws as soon as there is more than was declared
    filled += piece.length;
  }
  const inflater = entry.method === DEFLATED ? new Inflate(take) : { push: take };
  try {
    if (packedSize > 2 * size + 1024) throw new RangeError();
    const start = offset + 30 + view.getUint16(offset + 26, true) + view.getUint16(offset + 28, true);
    const packed = new Uint8Array(view.buffer, start, packedSize);
    for (let at = 0, pieces = 1; at < packedSize; at += PIECE_BYTES, pieces++) {
      inflater.push(packed.subarray(at, at + PIECE_BYTES), at + PIECE_BYTES >= packedSize);
      if (pieces % PIECES_A_TURN === 0) await nextTurn();
    }
    if (filled !== size || crc32(bytes) !== entry.checksum) throw new RangeError();
  } catch {
    throw new Error(
      `The zip is damaged: ${entry.path} does not match the size and checksum that it declares.`,
    );
  }
  return bytes;
}

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let value = byte;
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

function crc32(bytes: Uint8Array): number {
  let value = -1;
  for (let at = 0; at < bytes.length; at++) {
    value = (value >>> 8) ^ (CRC_TABLE[(value ^ (bytes[at] as number)) & 255] as number);
  }
  return ~value >>> 0;
}
