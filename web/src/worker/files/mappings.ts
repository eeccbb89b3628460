// Emscripten maps a file by copying it, and writes the whole copy back. That would undo what has been written
// to the file in other ways since, so only the blocks that were changed in the mapping go back.

import { BLOCK_BYTES, type Body } from "./body.ts";
import { canWrite, type Stream } from "./system.ts";

const PROT_WRITE = 2;
const MAP_PRIVATE = 2;

export class Mappings {
  /** What a stream's mappings held when they were made, or were last written back. */
  private readonly clean = new WeakMap<Stream, Body>();

  constructor(private readonly emptyBody: () => Body) {}

  add(stream: Stream, bytes: Uint8Array, position: number, protection: number, flags: number): void {
    if (!canWrite(stream) || !(protection & PROT_WRITE) || flags & MAP_PRIVATE) return;
    const clean = this.clean.get(stream) ?? this.emptyBody();
    clean.write(bytes, position);
    this.clean.set(stream, clean);
  }

  writeBack(
    stream: Stream,
    bytes: Uint8Array,
    position: number,
    write: (part: Uint8Array, position: number) => void,
  ): void {
    const clean = this.clean.get(stream);
    for (let at = 0; clean && at < bytes.length; at += BLOCK_BYTES) {
      const part = bytes.subarray(at, at + BLOCK_BYTES);
      if (clean.holds(part, position + at)) continue;
      write(part, position + at);
      clean.write(part, position + at);
    }
  }
}
