// The figures that a run has shown: the newest ones, each in the place where it first appeared.

import type { Figure } from "../protocol/stage.ts";

const MAX_FIGURES = 50;
const MAX_BYTES = 100_000_000;

export function withFigure(figures: readonly Figure[], figure: Figure): Figure[] {
  const isKnown = figures.some(({ id }) => id === figure.id);
  const all = isKnown ? figures.map((old) => (old.id === figure.id ? figure : old)) : [...figures, figure];
  const recent = all.slice(-MAX_FIGURES);
  let bytes = 0;
  const firstTooOld = recent.findLastIndex(({ png }) => {
    bytes += png.length;
    return bytes > MAX_BYTES;
  });
  return recent.slice(firstTooOld + 1);
}
