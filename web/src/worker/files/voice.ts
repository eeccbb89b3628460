// What the files tell the user, in the console and the status bar.

import type { FromSandbox } from "../../protocol/sandbox.ts";

const MAX_LINES = 20;
const PROGRESS_MS = 200;

export class Voice {
  private readonly said = new Set<string>();
  /** When the present transfer began, or its progress was last shown. */
  private shownAt: number | undefined;
  private isShown = false;

  constructor(
    readonly post: (message: FromSandbox, transfer?: Transferable[]) => void,
    private readonly print: (text: string) => void,
    private readonly showStatus: (text: string) => void,
  ) {}

  readonly sayOnce = (text: string): void => {
    if (this.said.has(text) || this.said.size > MAX_LINES) return;
    this.said.add(text);
    const more = this.said.size > MAX_LINES ? " Further files like this are not mentioned." : "";
    this.print(`Torchyard: ${text}${more}\n`);
  };

  /** A transfer that is over at once is not shown. */
  showProgress(label: string, fraction: number): void {
    const now = performance.now();
    this.shownAt ??= now;
    if (now - this.shownAt < PROGRESS_MS) return;
    this.shownAt = now;
    this.isShown = true;
    this.showStatus(`${label}: ${Math.floor(100 * fraction)}%`);
  }

  endProgress(): void {
    if (this.isShown) this.showStatus("");
    this.shownAt = undefined;
    this.isShown = false;
  }
}
