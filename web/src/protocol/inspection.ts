// What `ui.inspect` and `ui.time_step` send, and its validator. torchyard_client/inspecting has put the numbers into words.

import { clipped, type Fields, fields, finite, invalid, list, oneOf } from "./checks.ts";

const MAX_NODES = 400;
const MAX_EDGES = 2000;
const MAX_LAYERS = 500;
const MAX_PARAMETERS = 500;
const MAX_BINS = 64;
const SHORT = 200;
const LONG = 2000;
const WHOLE_TEXT = 500_000;

/** A value or a gradient. One that is not `known` has a `text` that says why. */
export interface Reading {
  known: boolean;
  text: string;
  detail: string;
}

export interface GraphNode {
  name: string;
  role: "parameter" | "input" | "result";
  operation: string;
  expression: string;
  shape: string;
  value: Reading;
  /** The value that the graph was computed with, if a leaf has changed since. */
  was: string;
  gradient: Reading;
  parents: number[];
}

/** The inspected tensor is the last node. */
export interface Graph {
  kind: "graph";
  nodes: GraphNode[];
  code: string;
}

export interface Histogram {
  low: number;
  high: number;
  /** Empty if there is nothing to count, and the caption then says why. */
  counts: number[];
  caption: string;
}

export interface Parameter {
  name: string;
  shape: string;
  weights: Histogram;
  gradients: Histogram;
}

export interface Layer {
  name: string;
  description: string;
  output: string;
  count: number;
  parameters: Parameter[];
}

/** In milliseconds. */
export interface Phase {
  name: string;
  median: number;
  least: number;
  most: number;
}

export type View =
  Graph | { kind: "layers"; layers: Layer[] } | { kind: "timing"; phases: Phase[] } | { kind: "program" };

export interface Inspection {
  type: "inspection";
  /** The same name again is another version of one thing. */
  name: string;
  label: string;
  /** What `ui.describe` gives. */
  text: string;
  notes: string[];
  view: View;
}

export function validateInspection(message: Fields): Inspection {
  return {
    type: "inspection",
    name: clipped(message.name, SHORT),
    label: clipped(message.label, SHORT),
    text: clipped(message.text, WHOLE_TEXT),
    notes: list(message.notes, 10).map((note) => clipped(note, LONG)),
    view: view(fields(message.view)),
  };
}

function view(given: Fields): View {
  switch (oneOf(given.kind, ["graph", "layers", "timing", "program"])) {
    case "graph":
      return graph(given);
    case "layers":
      return { kind: "layers", layers: layers(given.layers) };
    case "timing":
      return { kind: "timing", phases: list(given.phases, 8).map(fields).map(phase) };
    case "program":
      return { kind: "program" };
  }
}

function graph(given: Fields): Graph {
  let room = MAX_EDGES;
  const nodes = list(given.nodes, MAX_NODES).map((item, index): GraphNode => {
    const node = fields(item);
    // A node comes after its parents, so that there can be no cycle.
    const parents = list(node.parents, room).map(finite);
    if (!parents.every((at) => Number.isInteger(at) && at >= 0 && at < index)) throw invalid("graph");
    room -= parents.length;
    return {
      name: clipped(node.name, SHORT),
      role: oneOf(node.role, ["parameter", "input", "result"]),
      operation: clipped(node.operation, SHORT),
      expression: clipped(node.expression, LONG),
      shape: clipped(node.shape, SHORT),
      value: reading(fields(node.value)),
      was: clipped(node.was, SHORT),
      gradient: reading(fields(node.gradient)),
      parents,
    };
  });
  if (nodes.length === 0) throw invalid("graph");
  return { kind: "graph", nodes, code: clipped(given.code, WHOLE_TEXT) };
}

function reading({ known, text, detail }: Fields): Reading {
  return { known: known === true, text: clipped(text, SHORT), detail: clipped(detail, LONG) };
}

function layers(given: unknown): Layer[] {
  let room = MAX_PARAMETERS;
  return list(given, MAX_LAYERS).map((item) => {
    const layer = fields(item);
    const parameters = list(layer.parameters, room).map(fields).map(parameter);
    room -= parameters.length;
    return {
      name: clipped(layer.name, SHORT),
      description: clipped(layer.description, SHORT),
      output: clipped(layer.output, SHORT),
      count: finite(layer.count),
      parameters,
    };
  });
}

function parameter({ name, shape, weights, gradients }: Fields): Parameter {
  return {
    name: clipped(name, SHORT),
    shape: clipped(shape, SHORT),
    weights: histogram(fields(weights)),
    gradients: histogram(fields(gradients)),
  };
}

function histogram({ low, high, counts, caption }: Fields): Histogram {
  return {
    low: finite(low),
    high: finite(high),
    counts: list(counts, MAX_BINS).map(finite),
    caption: clipped(caption, SHORT),
  };
}

function phase({ name, median, least, most }: Fields): Phase {
  return { name: clipped(name, SHORT), median: finite(median), least: finite(least), most: finite(most) };
}
