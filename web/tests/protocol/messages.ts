// Sound messages of a script's, for tests to send or to spoil.

import type { Control } from "../../src/protocol/stage.ts";

export const drawing = (details: unknown[], uses = details.map((_, index) => index)) => ({
  type: "drawing",
  width: 9,
  height: 9,
  numbers: new Float32Array(5 * uses.length),
  uses: Uint16Array.from(uses),
  details,
});

export const pixels = {
  kind: "pixels",
  width: 2,
  height: 2,
  levels: new Uint8Array(4),
  stops: ["#000", "#fff"],
};

export const slider = {
  kind: "slider",
  low: 0,
  high: 9,
  step: 0,
  log: false,
  whole: false,
  label: "a",
  group: "",
  shown: true,
  value: 1,
  default: 1,
  signature: "s",
} satisfies Control;

export const controls = <Given>(all: Given[], revision = 0) => ({
  type: "controls" as const,
  controls: all,
  revision,
});

export const scalars = (name: string, ...points: number[]) => ({
  type: "scalars" as const,
  series: [{ name, source: "", points: Float64Array.from(points) }],
});

export const inspection = (view: object) => ({
  type: "inspection",
  name: "",
  label: "",
  text: "",
  notes: [],
  view,
});

const reading = { text: "", detail: "" };
const node = {
  name: "",
  role: "input",
  operation: "",
  expression: "",
  shape: "",
  was: "",
  value: reading,
  gradient: reading,
};

/** Each argument lists one node's parents. */
export const graph = (...parents: number[][]) =>
  inspection({ kind: "graph", code: "", nodes: parents.map((each) => ({ ...node, parents: each })) });

/** Its picture is only the header of a PNG. */
export function figure(side: number) {
  const header = new DataView(new ArrayBuffer(24));
  for (const [at, word] of [0x89504e47, 0x0d0a1a0a, 13, 0x49484452, side, side].entries())
    header.setUint32(4 * at, word);
  return { type: "figure", id: 1, png: new Uint8Array(header.buffer), width: 40, title: "" };
}
