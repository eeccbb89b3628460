// Carries the outputs of the cell that has the focus to the page, in order and at a pace that the page can keep.
// What a later event would undo is never sent. Past its limits a cell says so, and shows only its last lines.

import type { KernelEvent, Output } from "../protocol/cells.ts";
import { CELL_LIMITS } from "../protocol/limits.ts";
import type { Alarms } from "./alarms.ts";
import { MESSAGE_MS, Pace } from "./pace.ts";

const CHARS_A_MS = 5000;
const TAIL_CHARS = 20_000;
/** A longer piece of a stream is sent without the text that it writes over. */
const REDRAWN_CHARS = 20_000;
/** How far past the limit on outputs a cell's displays may go if printing has filled it, and its errors further. */
const SPARE_OUTPUTS = 50;

type Stream = Extract<Output, { output_type: "stream" }>;
type Message = { type: "cellEvents"; events: string } | { type: "focus"; key: string | null };

// Worded only when needed: the first use of a locale would hold up every boot.
const grouped = (number: number) => number.toLocaleString("en");
const tooMuchText = () =>
  `Torchyard: a cell keeps ${grouped(CELL_LIMITS.streamChars)} printed characters and ` +
  `${grouped(CELL_LIMITS.outputs)} outputs. Of the rest, this is the end:\n`;
const tooManyDisplays = () =>
  `Torchyard: a cell keeps ${grouped(CELL_LIMITS.outputs)} outputs, of ${CELL_LIMITS.displayChars / 1e6} MB ` +
  "in all. The rest are left out. To animate, call clear_output(wait=True) before each.\n";
const TOO_LARGE = `Torchyard: an output of over ${CELL_LIMITS.outputChars / 1e6} MB was left out.\n`;

/** What a cell holds. */
class Tally {
  outputs = 0;
  /** The stream that its last output is of. */
  lastStream: Stream["name"] | undefined;
  /** In the lines that are complete, and in the one that is not. */
  streamChars = 0;
  lineChars = 0;
  displayChars = 0;
  isFullOfDisplays = false;
  clearsAtNextOutput = false;
  tail: { displayId: string; text: string } | undefined;

  /** Says whether the text fits. A line that is written over counts once. */
  addText(name: Stream["name"], text: string): boolean {
    if (name !== this.lastStream) {
      this.outputs += 1;
      this.endLine();
    }
    this.lastStream = name;
    for (const [index, line] of text.split("\n").entries()) {
      if (index > 0) this.endLine();
      const start = line.lastIndexOf("\r", line.length - 2);
      this.lineChars = start < 0 ? this.lineChars + line.length : line.length - start;
    }
    return (
      this.outputs <= CELL_LIMITS.outputs && this.streamChars + this.lineChars <= CELL_LIMITS.streamChars
    );
  }

  private endLine(): void {
    this.streamChars += this.lineChars + 1;
    this.lineChars = 0;
  }
}

export class CellBuffer {
  key: string | null = null;
  private events: KernelEvent[] = [];
  private updatedChars = new Map<string, number>();
  private readonly tallies = new Map<string | null, Tally>();
  private hasStage = false;
  private isTailStale = false;
  private isAlarmSet = false;
  private readonly pace = new Pace();

  constructor(
    private readonly post: (message: Message) => void,
    private readonly alarms: Pick<Alarms, "set">,
  ) {}

  focus(key: string | null): void {
    this.flush();
    this.key = key;
    this.hasStage = false;
    this.post({ type: "focus", key });
  }

  write(name: Stream["name"], text: string): void {
    if (text === "") return;
    const tally = this.beforeOutput();
    const room = Math.max(0, CELL_LIMITS.streamChars - tally.streamChars - tally.lineChars);
    if (tally.tail) this.addToTail(tally.tail, text);
    else if (tally.addText(name, text)) this.addText(name, text);
    else {
      const kept = tally.outputs > CELL_LIMITS.outputs ? 0 : room;
      if (kept > 0) this.addText(name, text.slice(0, kept));
      tally.tail = { displayId: `tail-${Math.random()}`, text: "" };
      const output = { output_type: "display_data", data: {}, metadata: {} } as const;
      this.events.push({ kind: "output", output, displayId: tally.tail.displayId });
      this.addToTail(tally.tail, text.slice(kept));
    }
    this.sendSoon(text.endsWith("\n"));
  }

  /** Takes an event that Python has written as JSON. */
  publish(json: string): void {
    if (json.length > CELL_LIMITS.outputChars) {
      this.write("stderr", TOO_LARGE);
      return;
    }
    const event = JSON.parse(json) as KernelEvent;
    if (event.kind === "output") {
      if (event.output.output_type === "stream") this.write(event.output.name, event.output.text);
      else if (this.hasRoom(event.output, json.length)) this.events.push(event);
    } else if (event.kind === "update") this.update(event, json.length);
    else {
      if (event.kind === "began") this.hasStage = false;
      if (event.kind === "clear" && this.events.at(-1)?.kind === "clear") this.events.pop();
      this.events.push(event);
      if (event.kind === "clear" && event.wait) this.tally().clearsAtNextOutput = true;
      else this.startAfresh();
    }
    this.sendSoon(event.kind !== "clear");
  }

  /** The first message for a cell's stage gives that its place among the outputs, so it overtakes none. */
  beforeStage(): void {
    if (!this.hasStage) this.flush();
    this.hasStage = true;
  }

  /** Sends what waits, unless that would be too soon. */
  offer(): void {
    if (this.pace.delay <= 0) this.flush();
  }

  readonly flush = (): undefined => {
    this.isAlarmSet = false;
    const tail = this.isTailStale ? this.tallies.get(this.key)?.tail : undefined;
    if (tail) {
      const data = {
        "text/plain": tooMuchText() + lastDrawn(tail.text).slice(-TAIL_CHARS).replaceAll("\r", ""),
      };
      this.events.push({ kind: "update", displayId: tail.displayId, data, metadata: {} });
    }
    this.isTailStale = false;
    if (this.events.length === 0) return;
    const events = JSON.stringify(this.events);
    this.events = [];
    this.updatedChars.clear();
    this.post({ type: "cellEvents", events });
    this.pace.pay(events.length / CHARS_A_MS);
  };

  private sendSoon(isWhole: boolean): void {
    if (this.events.length >= CELL_LIMITS.batchEvents - 10) this.flush();
    else if (isWhole) this.offer();
    if (this.isAlarmSet || (this.events.length === 0 && !this.isTailStale)) return;
    this.isAlarmSet = true;
    this.alarms.set(this.flush, Math.max(MESSAGE_MS, this.pace.delay));
  }

  private beforeOutput(): Tally {
    if (this.tally().clearsAtNextOutput) this.startAfresh();
    return this.tally();
  }

  private tally(): Tally {
    const tally = this.tallies.get(this.key) ?? new Tally();
    this.tallies.set(this.key, tally);
    return tally;
  }

  private startAfresh(): void {
    const last = this.events.findLast(({ kind }) => kind === "clear");
    this.events = this.events.filter((it) => it === last || (it.kind !== "output" && it.kind !== "clear"));
    for (const key of this.tallies.keys()) {
      const isItsArea = key?.startsWith(`${this.key} `);
      if (key === this.key || isItsArea) this.tallies.delete(key);
    }
    this.isTailStale = false;
  }

  private addText(name: Stream["name"], text: string): void {
    const last = this.events.at(-1);
    const joins =
      last?.kind === "output" && last.output.output_type === "stream" && last.output.name === name;
    const output: Stream = joins ? (last.output as Stream) : { output_type: "stream", name, text: "" };
    if (!joins) this.events.push({ kind: "output", output });
    const pieces = Math.floor(output.text.length / REDRAWN_CHARS);
    output.text += text;
    if (Math.floor(output.text.length / REDRAWN_CHARS) > pieces) output.text = lastDrawn(output.text);
  }

  private addToTail(tail: { text: string }, text: string): void {
    tail.text += text.slice(-TAIL_CHARS);
    if (tail.text.length > 4 * TAIL_CHARS) tail.text = lastDrawn(tail.text).slice(-TAIL_CHARS);
    this.isTailStale = true;
  }

  private hasRoom(output: Output, chars: number): boolean {
    const tally = this.beforeOutput();
    const isSpared = output.output_type !== "display_data" && chars < TAIL_CHARS * 10;
    const fits = isSpared
      ? tally.outputs < CELL_LIMITS.outputs + 2 * SPARE_OUTPUTS
      : tally.outputs < CELL_LIMITS.outputs + (tally.tail ? SPARE_OUTPUTS : 0) &&
        tally.displayChars + chars <= CELL_LIMITS.displayChars;
    if (fits) {
      tally.outputs += 1;
      tally.displayChars += chars;
      tally.lastStream = undefined;
    } else if (!tally.isFullOfDisplays) {
      tally.isFullOfDisplays = true;
      this.addText("stderr", tooManyDisplays());
    }
    return fits;
  }

  private update(event: Extract<KernelEvent, { kind: "update" }>, chars: number): void {
    const { displayId } = event;
    if (this.updatedChars.has(displayId))
      this.events = this.events.filter((it) => it.kind !== "update" || it.displayId !== displayId);
    this.events.push(event);
    this.updatedChars.set(displayId, chars);
    let waiting = 0;
    for (const each of this.updatedChars.values()) waiting += each;
    if (waiting > CELL_LIMITS.outputChars) this.flush();
  }
}

/** Each line from its last carriage return that some text follows. */
function lastDrawn(text: string): string {
  if (!text.includes("\r")) return text;
  const drawn = (line: string) => line.slice(Math.max(0, line.lastIndexOf("\r", line.length - 2)));
  return text.split("\n").map(drawn).join("\n");
}
