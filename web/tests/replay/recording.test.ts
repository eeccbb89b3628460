import { readFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import type { Index, Index2 } from "../../src/replay/format.ts";
import { readRecording } from "../../src/replay/read.ts";
import { thinned, Values } from "../../src/replay/values.ts";
import { writeRecording } from "../../src/replay/write.ts";
import { Line } from "../../src/stage/charts/line.ts";
import { scalars } from "../protocol/messages.ts";

/** As the first page to write version 1 recorded it. */
const SAMPLE = readFileSync(new URL("../../../tests/browser/samples/recording-v1.gz", import.meta.url));
const UNPACKED = gunzipSync(SAMPLE);
/** Likewise for version 2: a run that diverged, from an earlier Python, and one that did not. */
const SECOND = gunzipSync(
  readFileSync(new URL("../../../tests/browser/samples/recording-v2.gz", import.meta.url)),
);

function readChanged<Stored = Index>(change: (index: Stored) => unknown, unpacked = UNPACKED) {
  const split = unpacked.indexOf("\n");
  const index = JSON.parse(unpacked.subarray(0, split).toString());
  change(index);
  return readRecording(
    new Blob([gzipSync(Buffer.concat([Buffer.from(JSON.stringify(index)), unpacked.subarray(split)]))]),
  );
}

test("version 1 is read, and written again byte for byte", async () => {
  const recording = await readRecording(new Blob([SAMPLE]));
  expect(recording.series[0]?.points.filter((_, at) => at % 3 === 2)).toEqual(Float64Array.of(1, 0.5, 0.25));
  const written = Buffer.from(await writeRecording(recording).arrayBuffer());
  expect(written.toString("latin1")).toBe(UNPACKED.toString("latin1"));
});

test("version 2 is read, with each series in its run", async () => {
  const { runs, series } = await readChanged(() => {}, SECOND);
  expect(runs.map(({ number, settings }) => [number, ...settings.map(({ value }) => value)])).toEqual([
    [1, "1", "1.5"],
    [3, "2", "0.25"],
  ]);
  expect(series.map(({ name, run, points }) => [name, run, points[2]])).toEqual([
    ["loss", 0, 4],
    ["accuracy", 0, 1 / 3],
    ["loss", 1, 0.75 ** 2],
    ["accuracy", 1, 1 / 1.75],
  ]);
});

test.each<[string, (index: Index2) => unknown]>([
  ["invalid run", ({ runs }) => runs.pop()],
  ["invalid run", ({ series }) => Object.assign(series[0] ?? {}, { run: 0.5 })],
  ["invalid run", ({ runs }) => Object.assign(runs[0] ?? {}, { number: 3 })],
  ["invalid time", ({ runs }) => Object.assign(runs[0] ?? {}, { at: 1e12 })],
  ["invalid text", ({ runs }) => Object.assign(runs[0] ?? {}, { name: { html: "" } })],
  ["invalid list", ({ runs }) => runs.push(...Array(20).fill(runs[0]))],
])("version 2 is refused by name: %s", async (reason, change) => {
  await expect(readChanged(change, SECOND)).rejects.toThrow(reason);
});

test("a line that is too long to store keeps its ends, its extremes and its fault", () => {
  const line = new Line("loss", "", 1, 0);
  const odd: Record<number, number> = { 1234: 99, 4321: Number.NaN, 7777: -5 };
  for (let step = 0; step < 10_000; step++) line.add(step, odd[step] ?? step % 7);
  const points = thinned(line, 500);
  const steps = points.filter((_, at) => at % 2 === 0);
  expect(steps.length).toBeLessThanOrEqual(500);
  expect([...steps]).toEqual(expect.arrayContaining([0, 1234, 4321, 7777, 9999]));
  expect(points.filter((_, at) => at % 2 === 1)).toEqual(steps.map((step) => odd[step] ?? step % 7));
});

test("unknown fields are dropped", async () => {
  const withMore = await readChanged((index) => {
    for (const part of [index, ...index.canvas, ...index.series]) Object.assign(part, { more: 1 });
  });
  expect(withMore).toEqual(await readChanged(() => {}));
});

const lines = (count: number, text = "") => ({
  at: 0,
  fresh: false,
  items: Array(count).fill(["stdout", text]),
});

test.each<[string, (index: Index) => unknown]>([
  ["format 3", (index) => Object.assign(index, { version: 3 })],
  ["invalid duration", (index) => Object.assign(index, { duration: -1 })],
  ["invalid time", (index) => index.canvas.reverse()],
  ["invalid array", (index) => index.series.push(...Array(99).fill(index.series[0]))],
  ["invalid list", (index) => Object.assign(index, { console: [lines(100_000), lines(100_001)] })],
  ["invalid text", (index) => Object.assign(index, { console: [lines(9, "a".repeat(2 ** 20))] })],
])("a recording is refused by name: %s", async (reason, change) => {
  await expect(readChanged(change)).rejects.toThrow(reason);
});

test("a long series is thinned to logged points, with its ends, its spike and its fault", () => {
  const values = new Values();
  const odd: Record<number, number> = { 12345: 99, 54321: Number.NaN };
  for (let step = 0; step < 100_000; step++) values.add(step, scalars("loss", step, odd[step] ?? step % 7));
  const [{ points, logged } = expect.unreachable()] = values.take(1);
  const steps = points.filter((_, at) => at % 3 === 1);
  expect(logged).toBe(100_000);
  expect(steps.length).toBeLessThanOrEqual(20_000);
  expect([...steps]).toEqual(expect.arrayContaining([0, 12_345, 54_321, 99_999]));
  expect(points.filter((_, at) => at % 3 === 2)).toEqual(steps.map((step) => odd[step] ?? step % 7));
});
