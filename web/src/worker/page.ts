// What Python asks of the page besides the canvas: a status, figures, typed lines, and news of the run.

import type { PyBuffer } from "pyodide/ffi";
import { LIMITS } from "../protocol/limits.ts";
import type { FromSandbox } from "../protocol/sandbox.ts";

export class Page {
  private line: string | undefined;

  constructor(
    private readonly post: (message: FromSandbox, transfer?: Transferable[]) => void,
    readonly flushOutput: () => void,
  ) {}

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
  readonly send = (message: string): void => this.post(JSON.parse(message));

  readonly askForLine = (): void => {
    this.line = undefined; // an answer to a question that was interrupted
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
