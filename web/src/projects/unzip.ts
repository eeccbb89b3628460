// Reads a zip's directory, so that its sizes and names can be refused before anything is unpacked. The
// zip is read a part at a time, and so is never held whole.
//
// fflate does the inflating. Its own zip readers are not used, because they check no checksum, and unpack
// a file to its end however much longer that is than the zip declared.

import { Inflate } from "fflate";
import { BlobWriter, bytesOfBlob } from "../lib/bytes.ts";
import { nextTurn } from "../lib/yield.ts";
import { checkCount } from "../protocol/limits.ts";
import type { Incoming, OnProgress } from "./incoming.ts";
import { isClutter } from "./paths.ts";

const END = 0x06054b50;
const END_64_LOCATOR = 0x07064b50;
const ENTRY = 0x02014b50;
const IS_IN_EXTRA = 0xffffffff;
const STORED = 0;
const DEFLATED = 8;
/** Inflates to 16 MB at most. */
const PIECE_BYTES = 16_384;
const BYTES_A_READ = 128 * PIECE_BYTES;
/** Room for the end record with its longest comment, and for the Zip64 locator before it. */
const TAIL_BYTES = 0x10016 + 20;
const MAX_DIRECTORY_BYTES = 2 ** 26;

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
  const blob = await zip.read();
  const entries: Entry[] = [];
  try {
    for (const entry of directory(await directoryOf(blob))) {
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
    files: files.map((entry) => ({
      path: entry.path,
      size: entry.size,
      read: (onProgress) => unpack(blob, entry, onProgress),
    })),
    emptyFolders: entries.filter(isEmptyFolder).map(({ path }) => path.slice(0, -1)),
  };
}

async function viewOf(zip: Blob, start: number, length: number): Promise<DataView<ArrayBuffer>> {
  return new DataView(await zip.slice(start, start + length).arrayBuffer());
}

interface Directory {
  view: DataView<ArrayBuffer>;
  count: number;
}

/** This and `directory` throw a RangeError where the bytes are no zip. */
async function directoryOf(zip: Blob): Promise<Directory> {
  const tail = await viewOf(zip, Math.max(0, zip.size - TAIL_BYTES), TAIL_BYTES);
  let end = tail.byteLength - 22;
  while (tail.getUint32(end, true) !== END) end--;
  let [count, start] = [tail.getUint16(end + 10, true), tail.getUint32(end + 16, true)];
  if (end >= 20 && tail.getUint32(end - 20, true) === END_64_LOCATOR) {
    const end64 = await viewOf(zip, Number(tail.getBigUint64(end - 12, true)), 56);
    [count, start] = [Number(end64.getBigUint64(32, true)), Number(end64.getBigUint64(48, true))];
  }
  return { view: await viewOf(zip, start, MAX_DIRECTORY_BYTES), count };
}

function* directory({ view, count }: Directory): Generator<Entry> {
  const short = (at: number) => view.getUint16(at, true);
  const word = (at: number) => view.getUint32(at, true);
  const long = (at: number) => Number(view.getBigUint64(at, true));

  for (let index = 0, at = 0; index < count; index++) {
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

async function unpack(zip: Blob, entry: Entry, onProgress: OnProgress = () => {}): Promise<Blob> {
  const { offset, packedSize, size, method } = entry;
  const damaged = new Error(
    `The zip is damaged: ${entry.path} does not match the size and checksum that it declares.`,
  );
  const header = await viewOf(zip, offset, 30);
  if (header.byteLength < 30 || packedSize > 2 * size + 1024) throw damaged;
  const start = offset + 30 + header.getUint16(26, true) + header.getUint16(28, true);
  const packed = zip.slice(start, start + packedSize);
  const inflated = new BlobWriter();
  let [filled, checksum] = [0, 0];
  function take(piece: Uint8Array): void {
    filled += piece.length;
    if (filled > size) throw damaged;
    checksum = crc32(piece, checksum);
    if (method === DEFLATED) inflated.write(piece as Uint8Array<ArrayBuffer>);
  }
  const inflater = method === DEFLATED ? new Inflate(take) : { push: take };
  for (let read = 0; read < packed.size; read += BYTES_A_READ) {
    const bytes = await bytesOfBlob(packed.slice(read, read + BYTES_A_READ));
    for (let at = 0, lastTurn = filled; at < bytes.length; at += PIECE_BYTES) {
      try {
        inflater.push(bytes.subarray(at, at + PIECE_BYTES), read + at + PIECE_BYTES >= packed.size);
      } catch {
        throw damaged;
      }
      if (filled - lastTurn <= BYTES_A_READ) continue;
      lastTurn = filled;
      onProgress(filled / size);
      await nextTurn();
    }
    onProgress(filled / (size || 1));
  }
  if (filled !== size || checksum !== entry.checksum) throw damaged;
  return method === DEFLATED ? inflated.blob : packed;
}

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let value = byte;
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

function crc32(bytes: Uint8Array, before: number): number {
  let value = ~before;
  for (let at = 0; at < bytes.length; at++) {
    value = (value >>> 8) ^ (CRC_TABLE[(value ^ (bytes[at] as number)) & 255] as number);
  }
  return ~value >>> 0;
}
