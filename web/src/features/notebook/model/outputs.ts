// Turns a run's events into cells' outputs, as Jupyter's front end does, and keeps them within bounds.

import { bytesOf } from "../../../projects/project.ts";
import type { CellEvent, Output } from "../../../protocol/cells.ts";
import { CELL_LIMITS } from "../../../protocol/limits.ts";
import type { CellModel } from "./cell.ts";

/** Of one stretch of printed text. Its beginning and its end are kept. */
export const MAX_STREAM_CHARS = 1_000_000;
/** A cell's first and last outputs are kept. The worker keeps to less, unless a script has taken it over. */
export const MAX_OUTPUTS = CELL_LIMITS.outputs + 200;
/** Of all the notebook's outputs and attachments. The file must stay small enough to be opened again. */
const MAX_NOTEBOOK_BYTES = 40_000_000;
/** In the file, each line of a text has its own indent, quotes, comma and line end. */
const LINE_BYTES = 11;

const CUT = "\n[Torchyard left out some output here, since there was too much.]\n";
const GAP: Output = { output_type: "stream", name: "stderr", text: CUT.slice(1) };
const FULL: Output = {
  output_type: "stream",
  name: "stderr",
  text: "[Torchyard left out an output, since this notebook's outputs have reached 40 MB. Clear some to make room.]\n",
};
/** Errors and short lines still come when the notebook is full. */
const SMALL_BYTES = 20_000;

/** The display id of a cell's stage. */
const STAGE = "torchyard stage";

type Shown = Extract<Output, { data: unknown }>;
type OutputEvent = Extract<CellEvent, { kind: "output" | "update" | "clear" }>;

const weights = new WeakMap<object, number>();

/** A part of a cell's outputs that is cleared and added to by itself, as a widget's is. */
interface Area {
  /** Its place among the cell's areas. */
  rank: number;
  /** Its outputs go when its next one comes. */
  isClearing: boolean;
}

export class OutputAreas {
  private readonly displayIds = new WeakMap<Output, string>();
  private readonly displays = new Map<string, Set<CellModel>>();
  /** By name. The one without a name is the whole cell. */
  private readonly areas = new WeakMap<CellModel, Map<string | undefined, Area>>();
  private readonly homes = new WeakMap<Output, Area | undefined>();

  constructor(private readonly cells: () => readonly CellModel[]) {}

  /** A cell has begun to run. */
  reset(cell: CellModel): void {
    this.areas.delete(cell);
    cell.outputs.value = [];
  }

  /** Python has started afresh, and may use the same ids again. */
  forgetDisplays(): void {
    this.displays.clear();
  }

  take(cell: CellModel, event: OutputEvent, areaName?: string): void {
    const areas = this.areas.get(cell) ?? new Map<string | undefined, Area>();
    const area = areas.get(areaName) ?? { rank: areas.size, isClearing: false };
    this.areas.set(cell, areas.set(areaName, area));
    const home = areaName === undefined ? undefined : area;
    if (event.kind === "update") this.update(event.displayId, event);
    else if (event.kind === "clear" && event.wait) area.isClearing = true;
    else {
      let at = this.endOf(cell, home);
      if (event.kind === "clear" || area.isClearing) at = this.clear(cell, home, at);
      area.isClearing = false;
      if (event.kind === "clear") return;
      const { output, displayId } = event;
      if (displayId !== undefined && "data" in output) this.update(displayId, output);
      this.insert(cell, at, output, displayId, home);
    }
  }

  /** Puts the output in place of the cell's stage, or else after the others. With none, the stage goes. */
  putStage(cell: CellModel, output: Shown | undefined): void {
    const outputs = cell.outputs.peek();
    const at = outputs.findIndex((each) => this.displayIds.get(each) === STAGE);
    if (at >= 0) cell.outputs.value = outputs.toSpliced(at, 1);
    if (output) this.insert(cell, at < 0 ? outputs.length : at, output, STAGE);
  }

  /** Where an area's next output belongs. */
  private endOf(cell: CellModel, home: Area | undefined): number {
    const outputs = cell.outputs.peek();
    if (!home) return outputs.length;
    const last = outputs.findLastIndex((output) => this.homes.get(output) === home);
    const later = outputs.findIndex((output) => (this.homes.get(output)?.rank ?? -1) > home.rank);
    return last >= 0 ? last + 1 : later >= 0 ? later : outputs.length;
  }

  /** Gives where the place `at` is afterwards. The stage outlasts `clear_output`, which a loop may call at each step. */
  private clear(cell: CellModel, home: Area | undefined, at: number): number {
    const stays = (output: Output) =>
      home ? this.homes.get(output) !== home : this.displayIds.get(output) === STAGE;
    const outputs = cell.outputs.peek();
    cell.outputs.value = outputs.filter(stays);
    return outputs.slice(0, at).filter(stays).length;
  }

  private insert(cell: CellModel, at: number, given: Output, displayId?: string, home?: Area): void {
    const outputs = cell.outputs.peek();
    const last = outputs[at - 1];
    if (!this.hasRoom(given)) {
      if (outputs.at(-1) !== FULL) cell.outputs.value = [...outputs, FULL];
      return;
    }
    let [output, replaced] = [given, 0];
    if (given.output_type === "stream") {
      const goesOn =
        last?.output_type === "stream" &&
        last.name === given.name &&
        last !== FULL &&
        this.homes.get(last) === home;
      const text = continued(goesOn ? last.text : "", given.text);
      [output, replaced] = [{ ...given, text }, Number(goesOn)];
      // So that a long text is not weighed again for each line that is added.
      if (goesOn && text.length === last.text.length + given.text.length)
        weights.set(output, weightOf(last) + weightOf(given));
    } else if (displayId !== undefined) {
      this.displayIds.set(output, displayId);
      if (displayId !== STAGE) this.watch(cell, displayId);
    }
    this.homes.set(output, home);
    cell.outputs.value = bounded(outputs.toSpliced(at - replaced, replaced, output));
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
        this.homes.set(updated, this.homes.get(output));
        return updated;
      });
    }
  }

  private hasRoom(output: Output, replaced?: Output): boolean {
    return hasRoomFor(weightOf(output) - (replaced ? weightOf(replaced) : 0), this.cells());
  }
}

export function hasRoomFor(bytes: number, cells: readonly CellModel[]): boolean {
  const used = cells.reduce(
    (sum, cell) => sum + weightOf(cell.outputs.peek()) + weightOf(cell.attachments.peek()),
    0,
  );
  const slack = bytes <= SMALL_BYTES ? MAX_NOTEBOOK_BYTES / 20 : 0;
  return bytes <= 0 || used + bytes <= MAX_NOTEBOOK_BYTES + slack;
}

/** About as many bytes as it takes in the file. */
function weightOf(given: object): number {
  let weight = weights.get(given);
  if (weight === undefined) {
    if (Array.isArray(given)) weight = (given as object[]).reduce((sum, each) => sum + weightOf(each), 0);
    else {
      const json = JSON.stringify(given);
      weight = bytesOf(json).length;
      for (let at = json.indexOf("\\n"); at >= 0; at = json.indexOf("\\n", at + 2)) weight += LINE_BYTES;
    }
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
