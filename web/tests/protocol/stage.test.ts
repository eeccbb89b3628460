import { expect, test } from "vitest";
import { parse } from "../../src/protocol/schema.ts";
import { StageMessage } from "../../src/protocol/stage.ts";
import { controls, drawing, figure, graph, inspection, pixels, scalars, slider } from "./messages.ts";

const histogram = { low: 0, high: 1, counts: [1], caption: "" };
const parameter = { name: "", shape: "", weights: histogram, gradients: histogram };
const layer = { name: "", description: "", output: "", count: 1 };
const layers = (...counts: number[]) =>
  inspection({
    kind: "layers",
    layers: counts.map((count) => ({ ...layer, parameters: Array(count).fill(parameter) })),
  });
const plane = (width: number, height: number) => ({
  ...pixels,
  width,
  height,
  levels: new Uint8Array(width * height),
});
const series = (...lengths: number[]) => ({
  type: "scalars",
  series: lengths.map((length) => ({ name: "", source: "", points: new Float64Array(length) })),
});

const SOUND = {
  "a heatmap": drawing([pixels]),
  "a slider": controls([slider]),
  "a value that is NaN": scalars("a", 0, Number.NaN),
  "a graph": graph([], [0]),
  "the largest figure": figure(4096),
  "the most pixels": drawing([plane(4096, 1024), plane(4096, 1024)]),
  "the most points": series(20_000, 20_000),
  "the most edges": graph([], Array(1000).fill(0), Array(1000).fill(0)),
  "the most parameters": layers(250, 250),
};

test.each(Object.entries(SOUND))("%s passes", (_, message) => {
  expect(parse(StageMessage, message).type).toBe(message.type);
});

const REFUSED = {
  nothing: null,
  "an unknown type": { type: "other" },
  "too many shapes": drawing(["red"], Array(10_001).fill(0)),
  "numbers in a plain array": { ...drawing(["red"]), numbers: [0, 0, 0, 0, 0] },
  "too few numbers": { ...drawing(["red"]), numbers: new Float32Array(4) },
  "a hole among the details": drawing(Array(1), [0]),
  "a picture that two shapes share": drawing([pixels], [0, 0]),
  "a picture of the wrong size": drawing([{ ...pixels, width: 3 }]),
  "a stop that is no colour": drawing([{ ...pixels, stops: ["url(x)"] }]),
  "too long a path": drawing([{ kind: "path", color: "", xy: new Float32Array(200_002) }]),
  "too many pixels in all": drawing([plane(4096, 1024), plane(4096, 1024), plane(1, 1)]),
  "two controls of one label": controls([slider, slider]),
  "a logarithmic slider from zero": controls([{ ...slider, log: true }]),
  "a value that is an object": controls([{ ...slider, value: {} }]),
  "too long a label": controls([{ ...slider, label: "a".repeat(201) }]),
  "a step that is NaN": scalars("a", Number.NaN, 0),
  "a step without a value": scalars("a", 0),
  "a name that is a number": scalars(1 as never, 0, 0),
  "too many points in all": series(20_000, 20_002),
  "a cycle": graph([1], [0]),
  "an empty graph": graph(),
  "too many nodes": graph(...Array(401).fill([])),
  "too many edges in all": graph([], Array(1000).fill(0), Array(1001).fill(0)),
  "too many parameters in all": layers(250, 251),
  "too large a figure": figure(4097),
  "a figure that is no PNG": { ...figure(1), png: new Uint8Array(24) },
};

test.each(Object.entries(REFUSED))("%s is refused", (_, message) => {
  expect(() => parse(StageMessage, message)).toThrow("with an invalid");
});

test("unknown fields are dropped at every depth, long text is cut, and only true is true", () => {
  const label = { kind: "label", color: "red", align: "left" };
  const given = { ...drawing([{ ...label, text: "a".repeat(1001), mono: 1, more: 1 }]), more: 1 };
  expect(parse(StageMessage, given)).toEqual(drawing([{ ...label, text: "a".repeat(1000), mono: false }]));
  expect(parse(StageMessage, controls([{ ...slider, options: [] }]))).toEqual(controls([slider]));
});

test("a small view does not keep its large buffer", () => {
  const given = { ...drawing(["red"]), numbers: new Float32Array(1000).subarray(0, 5) };
  expect(parse(StageMessage, given)).toHaveProperty("numbers.buffer.byteLength", 20);
});
