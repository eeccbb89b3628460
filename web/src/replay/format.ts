// Versions 1 and 2 of a stored recording (docs/reference/recordings.md). Links hold these for ever, so NOTHING HERE
// MAY CHANGE, and nothing here is borrowed from the live messages. When those change, read.ts and write.ts
// translate; what they cannot say needs a version 3 beside them.

import * as v from "valibot";
import { anyNumber, clipped, finite, flag, list, type Of, oneOf, text } from "../protocol/schema.ts";

export const FORMAT = "torchyard-recording";

/** A stored shape's first number is its place in this list. */
export const SHAPES = [
  "clear",
  "rect",
  "circle",
  "line",
  "text",
  "button",
  "image",
  "points",
  "polyline",
] as const;

/** Where an array lies in the bytes after the index. Numbers are little-endian. */
export type Span = [start: number, bytes: number];

export interface StoredMoment<Item> {
  at: number;
  fresh: boolean;
  items: Item[];
}

export type StoredStyle =
  | null
  | string
  | { kind: "pen"; color: string; width: number }
  | { kind: "label"; color: string; text: string; align: "left" | "center" | "right"; mono: boolean }
  | { kind: "pixels"; width: number; height: number; levels: Span; stops: string[]; smooth: boolean }
  | { kind: "dots"; xy: Span; colors: string[]; uses: Span }
  | { kind: "path"; color: string; xy: Span };

export interface StoredDrawing {
  width: number;
  height: number;
  shapes: Span;
  uses: Span;
  styles: StoredStyle[];
}

export type StoredControl = {
  label: string;
  group: string;
  value: number | string | boolean;
  default: number | string | boolean;
} & (
  | { kind: "slider"; low: number; high: number; step: number; log: boolean; whole: boolean }
  | { kind: "select"; options: string[] }
  | { kind: "checkbox" | "action" }
);

interface StoredFigure {
  id: number;
  width: number;
  title: string;
  png: Span;
}

interface StoredReading {
  known: boolean;
  text: string;
  detail: string;
}

interface StoredNode {
  name: string;
  role: "parameter" | "input" | "result";
  operation: string;
  expression: string;
  shape: string;
  value: StoredReading;
  was: string;
  gradient: StoredReading;
  parents: number[];
}

interface StoredHistogram {
  low: number;
  high: number;
  counts: number[];
  caption: string;
}

interface StoredLayer {
  name: string;
  description: string;
  output: string;
  count: number;
  parameters: { name: string; shape: string; weights: StoredHistogram; gradients: StoredHistogram }[];
}

interface StoredInspection {
  name: string;
  label: string;
  text: string;
  notes: string[];
  view:
    | { kind: "graph"; nodes: StoredNode[]; code: string }
    | { kind: "layers"; layers: StoredLayer[] }
    | { kind: "timing"; phases: { name: string; median: number; least: number; most: number }[] }
    | { kind: "program" };
}

const MAX_MOMENTS = 10_000;
const MAX_SERIES = 200;
const MAX_DURATION_MS = 365 * 86_400_000;
const MAX_PATHS = 1000;
const SHORT = 200;
const MAX_RUNS = 16;
const MAX_SETTINGS = 1000;
const SETTING_CHARS = 6000;

/** What read.ts translates, and then checks as a running script's message. The type is that of a sound file. */
const checkedLater = <Stored>() => v.custom<Stored>(() => true);

const track = <Item extends v.GenericSchema>(item: Item, most: number) =>
  list(v.object({ at: anyNumber, fresh: flag, items: list(item, most) }), MAX_MOMENTS, {
    field: "items",
    total: most,
    part: "list",
  });

const series = { name: clipped(SHORT), source: clipped(SHORT), logged: finite, points: checkedLater<Span>() };

/** The first line of a file, but for its `format` and `version`. */
export const Index = v.object({
  duration: v.pipe(v.number("duration"), v.minValue(0, "duration"), v.maxValue(MAX_DURATION_MS, "duration")),
  ending: oneOf(["running", "finished", "failed", "stopped"]),
  backend: clipped(SHORT),
  edited: flag,
  byHand: flag,
  written: list(text(SHORT), MAX_PATHS),
  canvas: track(checkedLater<StoredDrawing>(), 200_000),
  controls: track(checkedLater<StoredControl[]>(), 10_000),
  figures: track(checkedLater<StoredFigure>(), 2000),
  inspections: track(checkedLater<StoredInspection>(), 2000),
  console: track(v.tuple([oneOf(["stdout", "stderr", "notice", "echo"]), v.string("text")]), 200_000),
  series: list(v.object(series), MAX_SERIES),
});
export type Index = Of<typeof Index>;

const Run = v.object({
  at: anyNumber,
  number: finite,
  name: clipped(SHORT),
  origin: v.nullable(v.object({ number: finite, step: finite })),
  settings: list(
    v.object({
      kind: oneOf(["control", "optimizer", "argument", "constant", "code"]),
      name: clipped(SHORT),
      value: clipped(SETTING_CHARS),
    }),
    MAX_SETTINGS,
  ),
});

/** Version 2 lists several runs, and says of each series which of them it is in. */
export const Index2 = v.object({
  ...Index.entries,
  runs: list(Run, MAX_RUNS),
  series: list(v.object({ ...series, run: finite }), MAX_RUNS * MAX_SERIES),
});
export type Index2 = Of<typeof Index2>;
