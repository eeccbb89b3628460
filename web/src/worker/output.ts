// Carries stdout and stderr to the page. Ordinary output goes line by line. A flood goes a few times a
// second, and only its end is kept, which is all that the console would keep.

import { LIMITS } from "../protocol/limits.ts";
import type { Output, OutputPiece } from "../protocol/sandbox.ts";
import type { Alarms } from "./alarms.ts";

const BURST_MESSAGES = 50;
const MESSAGE_MS = 50;

export class OutputBuffer {
  private pieces: OutputPiece[] = [];
  private chars = 0;
  private skipped = false;
  /** When the messages sent so far would all have gone, had they gone at the steady rate. */
  private paidUntil = 0;

  constructor(
    private readonly post: (message: Output) => void,
    private readonly alarms: Alarms,
  ) {}

  /** A writer for Pyodide's `setStdout` or `setStderr`. */
  writer(stream: OutputPiece["stream"]): { write(bytes: Uint8Array): number } {
    const decoder = new TextDecoder();
    return {
      write: (bytes) => {
        this.write(stream, decoder.decode(bytes, { stream: true }));
        return bytes.length;
      },
    };
  }

  readonly flush = (): undefined => {
    if (this.pieces.length === 0) return;
    this.trim();
    this.post({ type: "output", pieces: this.pieces, skipped: this.skipped });
    this.pieces = [];
    this.chars = 0;
    this.skipped = false;
    const now = performance.now();
    this.paidUntil = Math.min(
      Math.max(this.paidUntil, now) + MESSAGE_MS,
      now + (BURST_MESSAGES + 1) * MESSAGE_MS,
    );
  };

  write(stream: OutputPiece["stream"], text: string): void {
    const last = this.pieces.at(-1);
    if (last?.stream === stream) last.text += text;
    else this.pieces.push({ stream, text });
    this.chars += text.length;

    const withinBurst = this.paidUntil - performance.now() < BURST_MESSAGES * MESSAGE_MS;
    if (withinBurst && text.endsWith("\n")) this.flush();
    else if (!last) this.alarms.set(this.flush, MESSAGE_MS);
    else if (this.chars > 2 * LIMITS.outputChars || this.pieces.length > 2 * LIMITS.outputPieces) this.trim();
  }

  private trim(): void {
    const kept: OutputPiece[] = [];
    let room: number = LIMITS.outputChars;
    for (const { stream, text } of this.pieces.slice(-LIMITS.outputPieces).reverse()) {
      if (room <= 0) break;
      kept.push({ stream, text: text.slice(-room) });
      room -= Math.min(room, text.length);
    }
    const chars = LIMITS.outputChars - room;
    this.skipped ||= chars < this.chars;
    this.pieces = kept.reverse();
    this.chars = chars;
  }
}
