// Records what is logged. Nothing is averaged: from each equal stretch of a long series, thinning keeps the least
// and the greatest value, the first that is not finite, and the last place where the step went back.

import type { Scalars } from "../protocol/stage.ts";
import { doubled, type Line } from "../stage/charts/line.ts";
import { NUMBERS_PER_POINT, type RecordedSeries } from "./recording.ts";

const MAX_SERIES = 200;
const MAX_POINTS = 400_000;
const MAX_POINTS_EACH = 20_000;
const LEAST_POINTS_EACH = 100;

/** A row holds a point, and then its number among all that were logged. */
const [STEP, VALUE, ORDINAL, ROW] = [1, 2, 3, 4];

class Downsampled {
  rows = new Float64Array(16 * ROW);
  length = 0;
  logged = 0;
  stretch = 1;

  constructor(
    readonly name: string,
    readonly source: string,
  ) {}

  add(at: number, step: number, value: number): void {
    if (ROW * this.length === this.rows.length) this.rows = doubled(this.rows);
    const start = ROW * this.length++;
    this.rows[start] = at;
    this.rows[start + STEP] = step;
    this.rows[start + VALUE] = value;
    this.rows[start + ORDINAL] = this.logged++;
  }

  fit(most: number): void {
    if (this.stretch > 1) this.thin();
    while (this.length > most) {
      this.stretch *= 2;
      this.thin();
    }
  }

  private thin(): void {
    const { rows, length, stretch } = this;
    const read = (row: number, column: number) => rows[ROW * row + column] ?? 0;
    const stretchOf = (row: number) => Math.floor(read(row, ORDINAL) / stretch);
    const wanted = new Uint8Array(length);
    for (let row = 0; row < length; ) {
      let [least, most, fault, restart] = [-1, -1, -1, -1];
      for (const current = stretchOf(row); row < length && stretchOf(row) === current; row++) {
        const value = read(row, VALUE);
        if (row > 0 && read(row, STEP) < read(row - 1, STEP)) restart = row;
        if (Number.isFinite(value)) {
          if (least < 0 || value < read(least, VALUE)) least = row;
          if (most < 0 || value > read(most, VALUE)) most = row;
        } else if (fault < 0) fault = row;
      }
      for (const each of [least, most, fault, restart, restart - 1]) if (each >= 0) wanted[each] = 1;
    }
    wanted[0] = wanted[length - 1] = 1;
    this.length = 0;
    for (let row = 0; row < length; row++) {
      if (wanted[row]) rows.copyWithin(ROW * this.length++, ROW * row, ROW * (row + 1));
    }
  }
}

/** About `most` of a line's points, or fewer: a step, its value, and so on. */
export function thinned(line: Line, most: number): Float64Array {
  if (line.length <= most) return line.points();
  const kept = new Downsampled(line.name, line.source);
  for (let at = 0; at < line.length; at++) {
    kept.add(0, line.steps[at] ?? 0, line.values[at] ?? 0);
    if (kept.length > 2 * most) kept.fit(most);
  }
  kept.fit(most);
  return kept.rows.subarray(0, ROW * kept.length).filter((_, at) => at % ROW === STEP || at % ROW === VALUE);
}

export class Values {
  private readonly all = new Map<string, Downsampled>();

  add(at: number, { series }: Pick<Scalars, "series">): void {
    for (const { name, source, points } of series) {
      const key = JSON.stringify([name, source]);
      if (!this.all.has(key) && this.all.size < MAX_SERIES) this.all.set(key, new Downsampled(name, source));
      const line = this.all.get(key);
      if (!line) continue;
      for (let index = 0; index < points.length; index += 2) {
        line.add(at, points[index] ?? 0, points[index + 1] ?? 0);
      }
      if (line.length > this.room) line.fit(this.room / 2);
    }
  }

  /** A copy that is within this `part` of the budget. */
  take(part: number): Omit<RecordedSeries, "run">[] {
    return Array.from(this.all.values(), (line) => {
      const { name, source, logged } = line;
      const copy = Object.assign(new Downsampled(name, source), line, { rows: line.rows.slice() });
      copy.fit(Math.max(LEAST_POINTS_EACH, part * this.room));
      const points = copy.rows.subarray(0, ROW * copy.length).filter((_, at) => at % ROW < NUMBERS_PER_POINT);
      return { name, source, logged, points };
    });
  }

  private get room(): number {
    return Math.min(MAX_POINTS_EACH, MAX_POINTS / this.all.size);
  }
}
