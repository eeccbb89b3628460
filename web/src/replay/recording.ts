// A recorded run, in memory. format.ts says how one is stored.

import type { Drawing } from "../protocol/drawing.ts";
import type { Inspection } from "../protocol/inspection.ts";
import type { Controls, Figure } from "../protocol/stage.ts";
import type { ConsolePiece } from "../stage/console.ts";
import type { Setting } from "../stage/runs/list.ts";

/** What appeared `at` a time, in milliseconds. A `fresh` moment first wipes what came before it. */
export interface Moment<Item> {
  at: number;
  fresh: boolean;
  items: Item[];
}

export const NUMBERS_PER_POINT = 3;

export interface RecordedSeries {
  name: string;
  source: string;
  /** A time, a step and its value, and so on. Each was logged just so. */
  points: Float64Array;
  /** How many points there were before thinning. */
  logged: number;
  /** Its run's place in `runs`, or 0 if those are not listed. */
  run: number;
}

/** A row of the table of runs. */
export interface SharedRun {
  number: number;
  name: string;
  origin: { number: number; step: number } | null;
  settings: Setting[];
}

export interface Recording {
  duration: number;
  ending: "running" | "finished" | "failed" | "stopped";
  backend: string;
  /** The code was changed after the run began. */
  edited: boolean;
  /** Cells or lines at the prompt were run in it. */
  byHand: boolean;
  /** Those of the shared files that the run wrote. */
  written: string[];
  canvas: Moment<Drawing>[];
  controls: Moment<Controls>[];
  figures: Moment<Figure>[];
  inspections: Moment<Inspection>[];
  console: Moment<ConsolePiece>[];
  series: RecordedSeries[];
  /** Each becomes the present run `at` its time. A recording of one run lists none. */
  runs: (SharedRun & { at: number })[];
}
