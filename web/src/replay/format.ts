// Version 1 of a stored recording (docs/reference/recordings.md). Links hold these for ever, so NOTHING HERE
// MAY CHANGE, and nothing here is borrowed from the live messages. When those change, read.ts and write.ts
// translate; what version 1 cannot say needs a version 2 beside it.

export const FORMAT = "torchyard-recording";
export const VERSION = 1;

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

export interface StoredFigure {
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

export interface StoredInspection {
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

export const STREAMS = ["stdout", "stderr", "notice", "echo"] as const;
export const ENDINGS = ["running", "finished", "failed", "stopped"] as const;

export interface Index {
  format: typeof FORMAT;
  version: typeof VERSION;
  duration: number;
  ending: (typeof ENDINGS)[number];
  backend: string;
  edited: boolean;
  byHand: boolean;
  written: string[];
  canvas: StoredMoment<StoredDrawing>[];
  controls: StoredMoment<StoredControl[]>[];
  figures: StoredMoment<StoredFigure>[];
  inspections: StoredMoment<StoredInspection>[];
  console: StoredMoment<[stream: (typeof STREAMS)[number], text: string]>[];
  series: { name: string; source: string; logged: number; points: Span }[];
}
