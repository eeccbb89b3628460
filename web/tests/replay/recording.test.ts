import { readFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import type { Index } from "../../src/replay/format.ts";
import { readRecording } from "../../src/replay/read.ts";
import { Values } from "../../src/replay/values.ts";
import { writeRecording } from "../../src/replay/write.ts";
import { scalars } from "../protocol/messages.ts";

/** As the first page to write version 1 recorded it. */
const SAMPLE = readFileSync(new URL("../../../tests/browser/samples/recording-v1.gz", import.meta.url));
const UNPACKED = gunzipSync(SAMPLE);

function readChanged(change: (index: Index) => unknown) {
  const split = UNPACKED.indexOf("\n");
  const index = JSON.parse(UNPACKED.subarray(0, split).toString());
  change(index);
  return readRecording(
    new Blob([gzipSync(Buffer.concat([Buffer.from(JSON.stringify(index)), UNPACKED.subarray(split)]))]),
  );
}

test("version 1 is read, and written again byte for byte", async () => {
  const recording = await readRecording(new Blob([SAMPLE]));
  expect(recording.series[0]?.points.filter((_, at) => at % 3 === 2)).toEqual(Float64Array.of(1, 0.5, 0.25));
  const written = Buffer.from(await writeRecording(recording).arrayBuffer());
  expect(written.toString("latin1")).toBe(UNPACKED.toString("latin1"));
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
