// The worker's side of the stage: what Python shows goes to the page, and input waits here for Python.

import type { PyBuffer } from "pyodide/ffi";
import type { Detail, Label } from "../protocol/drawing.ts";
import type { Rewind } from "../protocol/history.ts";
import type { CanvasInput, Choice, StageInput, StageMessage, StageOpening } from "../protocol/stage.ts";
import type { Alarms, Task } from "./alarms.ts";
import { levelsOf, type Scale } from "./levels.ts";

const MAX_UNPAINTED_BATCHES = 2;
const MAX_WAITING_EVENTS = 256;
const FLUSH_DELAY_MS = 50;

/** Where a part lies in the bytes that come with it. */
type Span = [start: number, end: number];

/** As torchyard_client/stage/shapes.py writes it. */
type PythonDetail =
  | string
  | null
  | ["pen", string, number]
  | ["label", string, string, Label["align"], boolean]
  | { kind: "path"; color: string; data: Span }
  | { kind: "dots"; colors: string[]; data: Span; uses: Span }
  | {
      kind: "pixels";
      width: number;
      height: number;
      scale: Scale;
      stops: string[];
      smooth: boolean;
      data: Span;
      areLevels: boolean;
    };

export class Display {
  private unpainted = 0;
  private readonly events: CanvasInput[] = [];
  private choices: Choice[] = [];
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

  readonly show = (json: string, parcel: PyBuffer): void => {
    const part = opened(parcel);
    const [width, height, geometry, indices, details] = JSON.parse(json) as [
      number,
      number,
      Span,
      Span,
      PythonDetail[],
    ];
    const numbers = new Float32Array(new Float64Array(part(geometry)));
    const uses = new Uint16Array(new Uint32Array(part(indices)));
    this.unpainted += 1;
    this.post(
      { type: "drawing", width, height, numbers, uses, details: details.map((each) => detailOf(each, part)) },
      [numbers.buffer, uses.buffer],
    );
  };

  readonly showScalars = (json: string, parcel: PyBuffer): void => {
    const part = opened(parcel);
    const listed = JSON.parse(json) as [string, string, Span][];
    const series = listed.map(([source, name, span]) => ({
      source,
      name,
      points: new Float64Array(part(span)),
    }));
    this.post({ type: "scalars", series }, []);
  };

  readonly send = (json: string): void => {
    const message = JSON.parse(json) as StageMessage;
    if (message.type === "inspection") this.unpainted += 1;
    this.post(message, []);
  };

  /** The events since the last call, as JSON. */
  readonly takeInput = (): string => JSON.stringify(this.events.splice(0));

  readonly takeChoices = (): string =>
    JSON.stringify(
      this.choices.splice(0).map((each) => [each.label, each.value, each.signature, each.revision]),
    );

  open({ choices }: StageOpening): void {
    this.choices = [...choices, ...this.choices];
  }

  receive(input: Exclude<StageInput, Rewind>): void {
    if (input.kind === "painted") this.unpainted -= 1;
    else if ("label" in input) this.addChoice(input);
    else this.addInput(input);
  }

  /** Every press counts, up to a limit, but only a control's last value does. */
  private addChoice(choice: Choice): void {
    if (choice.kind === "choice") this.choices = this.choices.filter(({ label }) => label !== choice.label);
    else if (this.choices.length >= MAX_WAITING_EVENTS) return;
    this.choices.push(choice);
  }

  private addInput(event: CanvasInput): void {
    if (event.kind === "move" && this.events.at(-1)?.kind === "move") this.events.pop();
    this.events.push(event);
    if (this.events.length > MAX_WAITING_EVENTS) this.events.shift();
  }
}

function opened(parcel: PyBuffer): (span: Span) => ArrayBuffer {
  const { buffer } = parcel.toJs() as Uint8Array<ArrayBuffer>;
  return ([start, end]) => buffer.slice(start, end);
}

function detailOf(detail: PythonDetail, part: (span: Span) => ArrayBuffer): Detail {
  if (detail === null || typeof detail === "string") return detail;
  if (Array.isArray(detail)) {
    if (detail[0] === "pen") return { kind: "pen", color: detail[1], width: detail[2] };
    const [kind, color, text, align, mono] = detail;
    return { kind, color, text, align, mono };
  }
  const data = part(detail.data);
  switch (detail.kind) {
    case "path":
      return { kind: "path", color: detail.color, xy: new Float32Array(data) };
    case "dots":
      return {
        kind: "dots",
        colors: detail.colors,
        xy: new Float32Array(data),
        uses: new Uint32Array(part(detail.uses)),
      };
    case "pixels": {
      const { kind, width, height, stops, smooth } = detail;
      const levels = detail.areLevels ? new Uint8Array(data) : levelsOf(new Float32Array(data), detail.scale);
      return { kind, width, height, stops, smooth, levels };
    }
  }
}
