// What Python asks of the page besides the canvas: output, a status, figures, typed lines, and news of the run.

import type { PyBuffer } from "pyodide/ffi";
import { LIMITS } from "../protocol/limits.ts";
import type { FromSandbox, OutputPiece } from "../protocol/sandbox.ts";
import type { CellBuffer } from "./cells.ts";
import type { OutputBuffer } from "./output.ts";

export class Page {
  private line: string | undefined;

  constructor(
    private readonly post: (message: FromSandbox, transfer?: Transferable[]) => void,
    private readonly console: OutputBuffer,
    private readonly cells: CellBuffer,
  ) {}

  /** To the cell that has the focus, or else to the console. */
  write(stream: OutputPiece["stream"], text: string): void {
    (this.cells.key === null ? this.console : this.cells).write(stream, text);
  }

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

  readonly flushOutput = (): void => {
    this.console.flush();
    this.cells.offer();
  };

  /** Before a wait, of which a loop may have thousands a second. */
  readonly offerOutput = (): void => {
    this.console.offer();
    this.cells.offer();
  };

  readonly focus = (key: string | undefined): void => {
    this.console.flush();
    this.cells.focus(key ?? null);
  };

  readonly publish = (event: string): void => this.cells.publish(event);

  /** Says what the script is waiting for. No text means nothing. */
  readonly showStatus = (text: string): void => {
    this.flushOutput();
    this.post({ type: "status", text: text.slice(0, LIMITS.messageChars) });
  };

  readonly showFigure = (id: number, picture: PyBuffer, width: number, title: string): void => {
    const png = picture.toJs() as Uint8Array<ArrayBuffer>;
    this.post({ type: "figure", id, png, width, title: title.slice(0, LIMITS.textChars) }, [png.buffer]);
  };

  readonly keepSignatures = (packed: PyBuffer): void => {
    const signatures = packed.toJs() as Uint8Array<ArrayBuffer>;
    if (signatures.length > LIMITS.signatureBytes) return;
    this.post({ type: "learned", signatures }, [signatures.buffer]);
  };

  /** Sends a message that Python has written as JSON. */
  readonly send = (message: string): void => {
    this.cells.flush();
    this.post(JSON.parse(message));
  };

  readonly askForLine = (): void => {
    this.line = undefined; // an answer to a question that was interrupted
    this.console.flush();
    this.cells.flush();
    this.post({ type: "prompt" });
  };

  /** The line once it has been typed, with its newline. An empty string is the end of the input. */
  readonly takeLine = (): string | undefined => {
    const { line } = this;
    this.line = undefined;
    return line;
  };

  typed(line: string): void {
    this.line = line;
  }
}
