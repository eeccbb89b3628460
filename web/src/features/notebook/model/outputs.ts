// Turns a run's events into cells' outputs, as Jupyter's front end does, and keeps them within bounds.

import type { CellEvent, Output } from "../../../protocol/cells.ts";
import { CELL_LIMITS } from "../../../protocol/limits.ts";
import type { CellModel } from "./cell.ts";

/** Of one stretch of printed text. Its beginning and its end are kept. */
export const MAX_STREAM_CHARS = 1_000_000;
/** A cell's first and last outputs are kept. The worker keeps to less, unless a script has taken it over. */
export const MAX_OUTPUTS = CELL_LIMITS.outputs + 200;
/** Of all the notebook's outputs. The file must stay small enough to be opened again. */
export const MAX_NOTEBOOK_CHARS = 40_000_000;

const CUT = "\n[Torchyard left out some output here, since there was too much.]\n";
const GAP: Output = { output_type: "stream", name: "stderr", text: CUT.slice(1) };
const FULL: Output = {
  output_type: "stream",
  name: "stderr",
  text: "[Torchyard left out an output, since this notebook's outputs have reached 40 MB. Clear some to make room.]\n",
};
/** Errors and short lines still come when the notebook is full. */
const SMALL_CHARS = 20_000;

type Shown = Extract<Output, { data: unknown }>;
type OutputEvent = Extract<CellEvent, { kind: "output" | "update" | "clear" }>;

const weights = new WeakMap<Output | readonly Output[], number>();

export class OutputAreas {
  private readonly displayIds = new WeakMap<Output, string>();
  private readonly displays = new Map<string, Set<CellModel>>();
  /** Those whose outputs go when their next one comes. */
  private readonly clearing = new WeakSet<CellModel>();

  constructor(private readonly cells: () => readonly CellModel[]) {}

  /** A cell has begun to run. */
  reset(cell: CellModel): void {
    this.clearing.delete(cell);
    cell.outputs.value = [];
  }

  /** Python has started afresh, and may use the same ids again. */
  forgetDisplays(): void {
    this.displays.clear();
  }

  take(cell: CellModel, event: OutputEvent): void {
    if (event.kind === "update") this.update(event.displayId, event);
    else if (event.kind === "output") this.add(cell, event.output, event.displayId);
    else if (event.wait) this.clearing.add(cell);
    else this.reset(cell);
  }

  /** Puts the output in place of the cell's with that id, or else after the others. */
  put(cell: CellModel, displayId: string, output: Shown): void {
    if (cell.outputs.peek().some((each) => this.displayIds.get(each) === displayId)) {
      this.watch(cell, displayId);
      this.update(displayId, output);
    } else this.append(cell, output, displayId);
  }

  private add(cell: CellModel, output: Output, displayId?: string): void {
    if (this.clearing.has(cell)) this.reset(cell);
    if (displayId !== undefined && "data" in output) this.update(displayId, output);
    this.append(cell, output, displayId);
  }

  private append(cell: CellModel, output: Output, displayId?: string): void {
    const outputs = cell.outputs.peek();
    const last = outputs.at(-1);
    if (!this.hasRoom(output)) {
      if (last !== FULL) cell.outputs.value = [...outputs, FULL];
      return;
    }
    if (output.output_type === "stream") {
      const goesOn = last?.output_type === "stream" && last.name === output.name && last !== FULL;
      const text = continued(goesOn ? last.text : "", output.text);
      cell.outputs.value = bounded([...(goesOn ? outputs.slice(0, -1) : outputs), { ...output, text }]);
      return;
    }
    if (displayId !== undefined) {
      this.displayIds.set(output, displayId);
      this.watch(cell, displayId);
    }
    cell.outputs.value = bounded([...outputs, output]);
  }

  private watch(cell: CellModel, displayId: string): void {
    this.displays.set(displayId, (this.displays.get(displayId) ?? new Set()).add(cell));
  }

  private update(displayId: string, { data, metadata }: Pick<Shown, "data" | "metadata">): void {
    for (const cell of this.displays.get(displayId) ?? []) {
      const isIt = (output: Output) => this.displayIds.get(output) === displayId;
      if (!cell.outputs.peek().some(isIt)) continue;
      cell.outputs.value = cell.outputs.peek().map((output) => {
        if (!isIt(output)) return output;
        const updated = { ...output, data, metadata } as Shown;
        if (!this.hasRoom(updated, output)) return FULL;
        this.displayIds.set(updated, displayId);
        return updated;
      });
    }
  }

  private hasRoom(output: Output, replaced?: Output): boolean {
    const used = this.cells().reduce((sum, cell) => sum + weightOf(cell.outputs.peek()), 0);
    const more = weightOf(output) - (replaced ? weightOf(replaced) : 0);
    const slack = more <= SMALL_CHARS ? MAX_NOTEBOOK_CHARS / 20 : 0;
    return more <= 0 || used + more <= MAX_NOTEBOOK_CHARS + slack;
  }
}

/** About as many characters as it takes in the file. */
function weightOf(given: Output | readonly Output[]): number {
  let weight = weights.get(given);
  if (weight === undefined) {
    if (!("output_type" in given)) weight = given.reduce((sum, each) => sum + weightOf(each), 0);
    else weight = given.output_type === "stream" ? given.text.length : JSON.stringify(given).length;
    weights.set(given, weight);
  }
  return weight;
}

function bounded(outputs: Output[]): Output[] {
  return outputs.length > MAX_OUTPUTS ? outputs.toSpliced(MAX_OUTPUTS / 2, MAX_OUTPUTS / 4, GAP) : outputs;
}

function continued(text: string, more: string): string {
  const start = text.lastIndexOf("\n") + 1;
  const lines = text.slice(start) + more;
  const whole = lines.includes("\r")
    ? text.slice(0, start) + lines.replace(/[^\n]+/g, withoutHidden)
    : text + more;
  if (whole.length <= MAX_STREAM_CHARS) return whole;
  const [head, tail] = [whole.slice(0, MAX_STREAM_CHARS / 4), whole.slice(-MAX_STREAM_CHARS / 2)];
  // No line is cut in two, unless it is very long.
  return head.replace(/\n[^\n]{0,1000}$|\p{Cs}$/u, "") + CUT + tail.replace(/^[^\n]{0,1000}\n|^\p{Cs}/u, "");
}

/** A progress bar redraws its line after a carriage return. What a later drawing covers need not be kept. */
function withoutHidden(line: string): string {
  const kept: string[] = [];
  let covered = -1;
  for (const drawing of line.split("\r").reverse()) {
    const isPlain = !drawing.includes("\x1b") && !drawing.includes("\b");
    if (!isPlain || drawing.length > covered) kept.push(drawing);
    if (isPlain) covered = Math.max(covered, drawing.length);
  }
  return kept.reverse().join("\r");
}
