// Carries stdout and stderr to the console. Ordinary output goes line by line. A flood goes a few times a
// second, and only its end is kept, which is all that the console would keep.

import { LIMITS } from "../protocol/limits.ts";
import type { Output, OutputPiece } from "../protocol/sandbox.ts";
import type { Alarms } from "./alarms.ts";
import { MESSAGE_MS, Pace } from "./pace.ts";

export class OutputBuffer {
  private pieces: OutputPiece[] = [];
  private chars = 0;
  private skipped = false;
  private readonly pace = new Pace();

  constructor(
    private readonly post: (message: Output) => void,
    private readonly alarms: Alarms,
  ) {}

  readonly flush = (): undefined => {
    if (this.pieces.length === 0) return;
    this.trim();
    this.post({ type: "output", pieces: this.pieces, skipped: this.skipped });
    this.pieces = [];
    this.chars = 0;
    this.skipped = false;
    this.pace.pay();
  };

  /** Sends what waits, unless that would be too soon. Its alarm then does. */
  offer(): void {
    if (this.pace.delay <= 0) this.flush();
  }

  write(stream: OutputPiece["stream"], text: string): void {
    const last = this.pieces.at(-1);
    if (last?.stream === stream) last.text += text;
    else this.pieces.push({ stream, text });
    this.chars += text.length;

    if (this.pace.delay < 0 && text.endsWith("\n")) this.flush();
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
