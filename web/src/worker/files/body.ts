// A file's bytes: blocks in memory, over a stored file that is fetched as it is read.
//
// Emscripten keeps a file in one array, which it copies as the file grows and which cannot reach 2 GiB. These
// blocks lie outside Python's 4 GB, and go once the file has been stored.

import type { LargeFile } from "../../protocol/sandbox.ts";

export const BLOCK_BYTES = 2 ** 18;

/** One of the project's large files, or with a `cachedAt`, `size` bytes from there on of a file in the server's cache. */
export interface Source extends LargeFile {
  cachedAt?: number;
  /** The size of the cached file, if this is only a part of it. */
  within?: number;
}

/** Gives a stored file's block. `wanted` blocks from there on are about to be read. */
export type FetchBlock = (file: Source, index: number, wanted: number) => Uint8Array;

export class Body {
  size = 0;
  private base: Source | undefined;
  /** How much of `base` is still this file's. */
  private baseBytes = 0;
  /** One that is short is zeros from its end on. */
  private blocks = new Map<number, Uint8Array>();
  /** The blocks that no copy shares. */
  private readonly own = new Set<number>();

  constructor(private readonly fetchBlock: FetchBlock) {}

  /** The project's large file that this is, byte for byte. */
  get stored(): LargeFile | undefined {
    const { source } = this;
    return source?.cachedAt === undefined ? source : undefined;
  }

  /** The stored file that this is, byte for byte. */
  get source(): Source | undefined {
    return this.size === this.base?.size ? this.sourceOf(0, this.size) : undefined;
  }

  /** The stored file that has these bytes in the same place. */
  sourceOf(start: number, end: number): Source | undefined {
    for (let index = Math.floor(start / BLOCK_BYTES); index * BLOCK_BYTES < end; index++) {
      if (this.blocks.has(index)) return undefined;
    }
    return end <= this.baseBytes ? this.base : undefined;
  }

  become(stored: Source): void {
    this.base = stored;
    this.size = this.baseBytes = stored.size;
    this.blocks.clear();
    this.own.clear();
  }

  copy(): Body {
    const { size, base, baseBytes } = this;
    this.own.clear();
    return Object.assign(new Body(this.fetchBlock), { size, base, baseBytes, blocks: new Map(this.blocks) });
  }

  /** Gives the number of bytes read. */
  read(into: Uint8Array, position: number): number {
    const end = Math.min(this.size, position + into.length);
    for (const [index, from, to] of spans(position, end)) {
      const part = into.subarray(index * BLOCK_BYTES + from - position).subarray(0, to - from);
      const found = this.block(index, Math.ceil(end / BLOCK_BYTES) - index).subarray(from, to);
      part.set(found);
      part.fill(0, found.length);
    }
    return Math.max(0, end - position);
  }

  bytes(start = 0, end = this.size): Uint8Array<ArrayBuffer> {
    const bytes = new Uint8Array(end - start);
    this.read(bytes, start);
    return bytes;
  }

  holds(bytes: Uint8Array, position: number): boolean {
    const present = this.bytes(position, position + bytes.length);
    for (let at = 0; at < bytes.length; at++) if (present[at] !== bytes[at]) return false;
    return true;
  }

  write(bytes: Uint8Array, position: number): void {
    for (const [index, from, to] of spans(position, position + bytes.length)) {
      const start = index * BLOCK_BYTES;
      const block = this.ownBlock(index, to, to - from === BLOCK_BYTES);
      block.set(bytes.subarray(start + from - position, start + to - position), from);
      this.size = Math.max(this.size, start + to);
    }
  }

  resize(size: number): void {
    for (const [index, block] of this.blocks) {
      const room = size - index * BLOCK_BYTES;
      if (room <= 0) this.blocks.delete(index);
      else if (room < block.length) this.blocks.set(index, block.subarray(0, room));
    }
    this.baseBytes = Math.min(this.baseBytes, size);
    this.size = size;
  }

  /** Fetches whatever is not in memory, so that the stored file is needed no longer. The cache keeps its own. */
  detach(): void {
    if (this.base?.cachedAt !== undefined) return;
    const count = Math.ceil(this.baseBytes / BLOCK_BYTES);
    for (let index = 0; index < count; index++) this.blocks.set(index, this.block(index, count - index));
    this.base = undefined;
    this.baseBytes = 0;
  }

  private block(index: number, wanted: number): Uint8Array {
    const held = this.blocks.get(index);
    const inBase = this.baseBytes - index * BLOCK_BYTES;
    if (held || !this.base || inBase <= 0) return held ?? new Uint8Array();
    return this.fetchBlock(this.base, index, wanted).subarray(0, inBase);
  }

  /** A block of at least `length` bytes that may be changed. */
  private ownBlock(index: number, length: number, isOverwritten: boolean): Uint8Array {
    const old = isOverwritten ? new Uint8Array() : this.block(index, 1);
    if (this.own.has(index) && old.length >= length && old === this.blocks.get(index)) return old;
    const grown = old.length >= length ? old.length : Math.max(length, 2 * old.length);
    const block = new Uint8Array(Math.min(grown, BLOCK_BYTES));
    block.set(old);
    this.blocks.set(index, block);
    this.own.add(index);
    return block;
  }
}

/** Each block that a range touches, with the range's start and end within it. */
function* spans(start: number, end: number): Generator<[number, number, number]> {
  for (let at = start; at < end; at += BLOCK_BYTES - (at % BLOCK_BYTES)) {
    const index = Math.floor(at / BLOCK_BYTES);
    yield [index, at % BLOCK_BYTES, Math.min(BLOCK_BYTES, end - index * BLOCK_BYTES)];
  }
}
