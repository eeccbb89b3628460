// Makes a line of any length cheap to draw: for each column of pixels, its least and its greatest value.

import { doubled, type Line } from "./line.ts";

/** Null is a gap. */
export type Samples = [steps: number[], values: (number | null)[]];

/** A column that holds NaN or an infinity. */
export interface Fault {
  step: number;
  value: number;
}

/** The index of the line's first step that is at least `step`. */
export function indexOf({ steps, length }: Line, step: number): number {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((steps[middle] ?? 0) < step) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function nearestIndex(line: Line, step: number): number {
  const after = Math.min(indexOf(line, step), line.length - 1);
  const before = Math.max(after - 1, 0);
  return step - (line.steps[before] ?? 0) < (line.steps[after] ?? 0) - step ? before : after;
}

/** Covers the steps from `from` to `to`, and one point past each end. Values up to `floor` are gaps. */
export function sample(
  line: Line,
  values: Float64Array,
  [from, to]: [number, number],
  columns: number,
  floor: number,
): { samples: Samples; faults: Fault[] } {
  const { steps } = line;
  const samples: Samples = [[], []];
  const faults: Fault[] = [];
  const keep = (at: number, isGap = false) => {
    samples[0].push(steps[at] ?? 0);
    samples[1].push(isGap ? null : (values[at] ?? 0));
  };
  const width = (to - from) / columns;
  const end = Math.min(indexOf(line, to + 0.5) + 1, line.length);
  for (let at = Math.max(indexOf(line, from) - 1, 0); at < end; ) {
    const edge = from + (Math.floor(((steps[at] ?? 0) - from) / width) + 1) * width;
    const stop = Math.min(Math.max(indexOf(line, edge), at + 1), end);
    let least = -1;
    let most = -1;
    let gap = -1;
    let fault = -1;
    let leastValue = Number.POSITIVE_INFINITY;
    let mostValue = Number.NEGATIVE_INFINITY;
    for (; at < stop; at++) {
      const value = values[at] ?? 0;
      if (value > floor && value < Number.POSITIVE_INFINITY) {
        if (value < leastValue) {
          leastValue = value;
          least = at;
        }
        if (value > mostValue) {
          mostValue = value;
          most = at;
        }
      } else {
        gap = at;
        if (fault < 0 && !Number.isFinite(value)) fault = at;
      }
    }
    if (fault >= 0) faults.push({ step: steps[fault] ?? 0, value: values[fault] ?? 0 });
    // A gap narrower than its column is not drawn, or it could cut a spike off from its line.
    if (least < 0) keep(gap, true);
    else keep(Math.min(least, most));
    if (least !== most) keep(Math.max(least, most));
  }
  return { samples, faults };
}

interface Smoothed {
  weight: number;
  values: Float64Array;
  length: number;
  sum: number;
  mass: number;
}

const smoothings = new WeakMap<Line, Smoothed>();

/** An exponential moving average, corrected for its start as in TensorBoard. NaN and infinity pass through. */
export function smoothed(line: Line, weight: number): Float64Array {
  let state = smoothings.get(line);
  if (state?.weight !== weight) {
    state = { weight, values: state?.values ?? new Float64Array(64), length: 0, sum: 0, mass: 0 };
    smoothings.set(line, state);
  }
  while (state.values.length < line.length) state.values = doubled(state.values);
  let { sum, mass } = state;
  for (let at = state.length; at < line.length; at++) {
    const value = line.values[at] ?? 0;
    if (Number.isFinite(value)) {
      sum = sum * weight + value * (1 - weight);
      mass = mass * weight + (1 - weight);
    }
    state.values[at] = Number.isFinite(value) ? sum / mass : value;
  }
  return Object.assign(state, { sum, mass, length: line.length }).values;
}
