// What `ui.inspect` and `ui.time_step` send. torchyard_client/inspecting has put the numbers into words.

import * as v from "valibot";
import { clipped, finite, flag, list, type Of, oneOf } from "./schema.ts";

const MAX_NODES = 400;
const MAX_EDGES = 2000;
const MAX_LAYERS = 500;
const MAX_PARAMETERS = 500;
const MAX_BINS = 64;

const short = clipped(200);
const long = clipped(2000);
const wholeText = clipped(500_000);

/** A value or a gradient. One that is not `known` has a `text` that says why. */
const Reading = v.object({ known: flag, text: short, detail: long });

const GraphNode = v.object({
  name: short,
  role: oneOf(["parameter", "input", "result"]),
  operation: short,
  expression: long,
  shape: short,
  value: Reading,
  /** The value that the graph was computed with, if a leaf has changed since. */
  was: short,
  gradient: Reading,
  parents: list(finite, MAX_EDGES),
});

/** So that there can be no cycle. */
const followsItsParents = ({ parents }: GraphNode, index: number) =>
  parents.every((at) => Number.isInteger(at) && at >= 0 && at < index);

/** The inspected tensor is the last node. */
const Graph = v.object({
  kind: v.literal("graph"),
  nodes: v.pipe(
    list(GraphNode, MAX_NODES, { field: "parents", total: MAX_EDGES, part: "list" }),
    v.check((nodes) => nodes.length > 0 && nodes.every(followsItsParents), "graph"),
  ),
  code: wholeText,
});

/** `counts` is empty if there is nothing to count, and the caption then says why. */
const Histogram = v.object({ low: finite, high: finite, counts: list(finite, MAX_BINS), caption: short });

const Parameter = v.object({ name: short, shape: short, weights: Histogram, gradients: Histogram });

const Layer = v.object({
  name: short,
  description: short,
  output: short,
  count: finite,
  parameters: list(Parameter, MAX_PARAMETERS),
});

const layers = list(Layer, MAX_LAYERS, { field: "parameters", total: MAX_PARAMETERS, part: "list" });

/** In milliseconds. */
const Phase = v.object({ name: short, median: finite, least: finite, most: finite });

export const Inspection = v.object({
  type: v.literal("inspection"),
  /** The same name again is another version of one thing. */
  name: short,
  label: short,
  /** The scrubber has asked for it, and the next such version takes its place. */
  isRewound: v.optional(v.boolean()),
  /** What `ui.describe` gives. */
  text: wholeText,
  notes: list(long, 10),
  view: v.variant(
    "kind",
    [
      Graph,
      v.object({ kind: v.literal("layers"), layers }),
      v.object({ kind: v.literal("timing"), phases: list(Phase, 8) }),
      // A prepared step has a sentence on its tier, and Inductor's code once there is some.
      v.object({ kind: v.literal("program"), tier: v.optional(long), code: v.optional(wholeText) }),
    ],
    "kind",
  ),
});

export type Inspection = Of<typeof Inspection>;
export type Graph = Of<typeof Graph>;
export type GraphNode = Of<typeof GraphNode>;
export type Reading = Of<typeof Reading>;
export type Layer = Of<typeof Layer>;
export type Histogram = Of<typeof Histogram>;
export type Phase = Of<typeof Phase>;
