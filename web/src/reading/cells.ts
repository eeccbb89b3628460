// The cells in which two versions of a notebook differ.

import { diffIndices } from "node-diff3";
import { type NotebookCell, outputsOf } from "../notebook/format.ts";
import { sourceOf } from "../protocol/source.ts";

/** `number` counts from 1, in the later version unless the cell was removed. */
export type CellChange =
  | { kind: "skipped"; count: number }
  | { kind: "added" | "removed"; number: number; cell: NotebookCell }
  | { kind: "edited" | "outputs"; number: number; cell: NotebookCell; before: NotebookCell };

const contentOf = (cell: NotebookCell) => `${cell.cell_type}\n${sourceOf(cell)}`;

/** An execution count is no change of the outputs. */
function shownBy(cell: NotebookCell): string {
  return JSON.stringify(outputsOf(cell).map((output) => ("data" in output ? output.data : output)));
}

const wordsOf = (cell: NotebookCell) =>
  new Set(
    sourceOf(cell)
      .slice(0, 5000)
      .match(/[\p{L}\p{N}_]+/gu),
  );

/** For each cell of `after`, the index in `before` of the cell that it was edited from, or -1. Pairs never cross. */
function origins(before: readonly NotebookCell[], after: readonly NotebookCell[]): number[] {
  const earlierWords = before.map(wordsOf);
  let next = 0;
  return after.map((cell, index) => {
    const words = [...wordsOf(cell)];
    const isFree = (old: NotebookCell, at: number) => at >= next && old.cell_type === cell.cell_type;
    const isAlike = (old: Set<string>) =>
      2 * words.filter((word) => old.has(word)).length >= Math.max(1, Math.min(old.size, words.length));
    const found = [
      before.findIndex((old, at) => isFree(old, at) && old.id !== undefined && old.id === cell.id),
      before.findIndex(
        (old, at) => isFree(old, at) && at < next + 10 && isAlike(earlierWords[at] ?? new Set()),
      ),
      before.findIndex(
        (old, at) => isFree(old, at) && before.length - at === after.length - index && at === next,
      ),
    ].find((at) => at >= 0);
    if (found !== undefined) next = found + 1;
    return found ?? -1;
  });
}

export function changesOf(before: readonly NotebookCell[], after: readonly NotebookCell[]): CellChange[] {
  const changes: CellChange[] = [];
  let [old, now] = [0, 0];
  const cellAt = (cells: readonly NotebookCell[], index: number) => cells[index] as NotebookCell;

  function pair(): void {
    const [earlier, cell, last] = [cellAt(before, old++), cellAt(after, now++), changes.at(-1)];
    const isEdited = contentOf(earlier) !== contentOf(cell);
    if (isEdited || shownBy(earlier) !== shownBy(cell)) {
      changes.push({ kind: isEdited ? "edited" : "outputs", number: now, cell, before: earlier });
    } else if (last?.kind === "skipped") last.count++;
    else changes.push({ kind: "skipped", count: 1 });
  }
  function removeUpTo(end: number): void {
    while (old < end) changes.push({ kind: "removed", cell: cellAt(before, old++), number: old });
  }

  // As numbers, since the library keeps its items as an object's keys.
  const numbers = new Map([...before, ...after].map((cell, index) => [contentOf(cell), index]));
  const numbered = (cells: readonly NotebookCell[]) => cells.map((cell) => numbers.get(contentOf(cell)));
  for (const { buffer1, buffer2 } of diffIndices(numbered(before), numbered(after))) {
    const [[start, length], [laterStart, laterLength]] = [buffer1, buffer2];
    while (old < start) pair();
    for (const origin of origins(
      before.slice(start, start + length),
      after.slice(laterStart, laterStart + laterLength),
    )) {
      if (origin < 0) changes.push({ kind: "added", cell: cellAt(after, now++), number: now });
      else {
        removeUpTo(start + origin);
        pair();
      }
    }
    removeUpTo(start + length);
  }
  while (old < before.length) pair();
  return changes;
}
