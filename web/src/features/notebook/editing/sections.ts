// A notebook's headings, and the cells that lie under each.

import { computed, type ReadonlySignal } from "@preact/signals";
import { type Heading, headingsOf } from "../../../notebook/syntax.ts";
import type { CellModel } from "../model/cell.ts";
import { isFolded } from "./looks.ts";

const known = new WeakMap<CellModel, ReadonlySignal<Heading[]>>();

export function headingsIn(cell: CellModel): Heading[] {
  const headings =
    known.get(cell) ?? computed(() => (cell.type.value === "markdown" ? headingsOf(cell.source.value) : []));
  known.set(cell, headings);
  return headings.value;
}

/** That of its highest heading, and Infinity if it has none. */
export function levelOf(cell: CellModel): number {
  return headingsIn(cell).reduce((least, { level }) => Math.min(least, level), Infinity);
}

/** The cells under the heading at `index`, up to the next that is as high. */
function sectionAt(cells: readonly CellModel[], index: number, level: number): CellModel[] {
  const rest = cells.slice(index + 1);
  const end = rest.findIndex((cell) => levelOf(cell) <= level);
  return end < 0 ? rest : rest.slice(0, end);
}

/** The cells that are not in a closed section, each with those that it hides. */
export function shownCells(cells: readonly CellModel[]): Map<CellModel, readonly CellModel[]> {
  const shown = new Map<CellModel, readonly CellModel[]>();
  let next = 0;
  cells.forEach((cell, index) => {
    if (index < next) return;
    const level = isFolded(cell, "section") ? levelOf(cell) : Infinity;
    const hidden = level < Infinity ? sectionAt(cells, index, level) : [];
    shown.set(cell, hidden);
    next = index + 1 + hidden.length;
  });
  return shown;
}

/** The source with its first line as a heading of that level. */
export function asHeading(source: string, level: number): string {
  return source.replace(/^\s*(?:#+ *)?/, `${"#".repeat(level)} `);
}
