// Everything that a run shows besides its console. Messages alone drive it, so it needs no Python.

import { listenForInput } from "./canvas/input.ts";
import { Painter } from "./canvas/painter.ts";
import { withFigure } from "./figures.ts";
import type { Figure, StageInput, StageMessage, StageOpening } from "./messages.ts";

export class Stage {
  /** Hears everything that the script should hear. */
  onInput: (input: StageInput) => void = () => {};
  /** Hears of a script's mistakes, in sentences for the console. */
  onWarning: (text: string) => void = () => {};

  readonly painter = new Painter();
  hasDrawing = false;
  figures: readonly Figure[] = [];
  private readonly listeners = new Set<() => void>();

  constructor() {
    listenForInput(this.painter, (input) => this.onInput(input));
  }

  /** Forgets everything, as for another project. */
  clear(): void {
    this.reset();
  }

  /** Makes ready for another run of the same project. */
  reset(): void {
    this.painter.reset();
    this.hasDrawing = false;
    this.figures = [];
    this.changed();
  }

  opening(): StageOpening {
    return { controls: {} };
  }

  /** Takes a message that `validateStageMessage` has passed. */
  receive(message: StageMessage): void {
    if (message.type === "figure") {
      this.figures = withFigure(this.figures, message);
      this.changed();
      return;
    }
    for (const warning of this.painter.paint(message)) this.onWarning(warning);
    this.onInput({ kind: "painted" });
    if (this.hasDrawing) return;
    this.hasDrawing = true;
    this.changed();
  }

  /** Returns the function that unsubscribes. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  private changed(): void {
    for (const listener of this.listeners) listener();
  }
}
