// The worker's side of the canvas: batches of shapes go to the page, and input waits here for Python.

import type { PyBuffer } from "pyodide/ffi";
import {
  type CanvasInput,
  STAGE_LIMITS,
  type StageInput,
  type StageMessage,
  type StageOpening,
} from "../stage/messages.ts";
import type { Alarms, Task } from "./alarms.ts";

const MAX_UNPAINTED_BATCHES = 2;
const MAX_WAITING_EVENTS = 256;
const FLUSH_DELAY_MS = 50;

export class Display {
  private unpainted = 0;
  private readonly events: CanvasInput[] = [];
  private readonly flush: Task;

  /** Python's screen is flushed by calling `flushScreen`, or while Python is busy by raising `flushSignal`. */
  constructor(
    private readonly post: (message: StageMessage, transfer: Transferable[]) => void,
    private readonly alarms: Alarms,
    flushScreen: () => undefined,
    flushSignal: number,
  ) {
    this.flush = (pythonIsBusy) => (pythonIsBusy ? flushSignal : flushScreen());
  }

  readonly isBehind = (): boolean => this.unpainted >= MAX_UNPAINTED_BATCHES;

  readonly flushSoon = (): void => this.alarms.set(this.flush, FLUSH_DELAY_MS);

  /** `strings` is JSON: the shapes' colours, then their texts. */
  readonly show = (width: number, height: number, geometry: PyBuffer, strings: string): void => {
    const numbers = new Float64Array((geometry.toJs() as Uint8Array<ArrayBuffer>).buffer);
    const [colors, texts] = JSON.parse(strings) as [string[], string[]];
    this.unpainted += 1;
    this.post(
      {
        type: "drawing",
        width,
        height,
        numbers,
        colors: colors.map((color) => color.slice(0, STAGE_LIMITS.colorChars)),
        texts: texts.map((text) => text.slice(0, STAGE_LIMITS.textChars)),
      },
      [numbers.buffer],
    );
  };

  /** The events since the last call, as JSON. */
  readonly takeInput = (): string => JSON.stringify(this.events.splice(0));

  open(_opening: StageOpening): void {}

  receive(input: StageInput): void {
    if (input.kind === "painted") this.unpainted -= 1;
    else this.addInput(input);
  }

  private addInput(event: CanvasInput): void {
    if (event.kind === "move" && this.events.at(-1)?.kind === "move") this.events.pop();
    this.events.push(event);
    if (this.events.length > MAX_WAITING_EVENTS) this.events.shift();
  }
}
