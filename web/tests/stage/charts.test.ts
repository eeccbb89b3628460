import { expect, test, vi } from "vitest";
import { axisOf } from "../../src/stage/charts/axis.ts";
import { Line } from "../../src/stage/charts/line.ts";
import { ChartSet } from "../../src/stage/charts/model.ts";
import { nearestIndex, sample, smoothed } from "../../src/stage/charts/sampling.ts";
import { scalars } from "../protocol/messages.ts";

function lineOf(values: number[]): Line {
  const line = new Line("", "", 1, 0);
  for (const [step, value] of values.entries()) line.add(step, value);
  return line;
}

test("a step that goes back starts a line, and what is kept is bounded", () => {
  const warn = vi.fn();
  const charts = new ChartSet(warn);
  for (let pass = 0; pass < 8; pass++) charts.receive(scalars("loss/train", 0, 1, 1, 1));
  expect(charts.restarted.map(({ restart }) => restart)).toEqual([2, 3, 4, 5, 6]);
  expect(charts.lines.map(({ restart, start }) => [restart, start])).toEqual([[7, 14]]);

  for (let name = 0; name < 300; name++) charts.receive(scalars(String(name), 0, 0));
  expect(charts.shown.value).toHaveLength(200);
  expect(warn).toHaveBeenCalledOnce();
});

test("a million points become two a column, with every spike and fault", () => {
  const odd: Record<number, number> = { 123457: 50, 654321: -50, 900001: Number.NaN };
  const line = lineOf(Array.from({ length: 1e6 }, (_, step) => odd[step] ?? Math.sin(step)));
  const { samples, faults } = sample(line, line.values, [0, 1e6], 500, -Infinity);
  const [steps, values] = samples;
  expect(steps).toHaveLength(1000);
  expect([steps[values.indexOf(50)], steps[values.indexOf(-50)]]).toEqual([123_457, 654_321]);
  expect(faults.map(({ step }) => step)).toEqual([900_001]);
});

test("a zoom keeps one point past each end, and a logarithmic chart has gaps where values are not positive", () => {
  const line = lineOf([1, 2, 3, 0, 5, 6, 7]);
  expect(sample(line, line.values, [2, 4], 100, 0)).toEqual({
    samples: [
      [1, 2, 3, 4, 5],
      [2, 3, null, 5, 6],
    ],
    faults: [],
  });
});

test("the nearest point is found, beyond the ends too", () => {
  expect([-5, 0.4, 0.6, 99].map((step) => nearestIndex(lineOf([1, 1, 1]), step))).toEqual([0, 0, 1, 2]);
});

test("smoothing is a debiased average, which goes on as the line grows", () => {
  const line = lineOf([]);
  for (const [step, value] of [1, 4, Infinity, 10].entries()) {
    line.add(step, value);
    smoothed(line, 0.5);
  }
  expect([...smoothed(line, 0.5).subarray(0, 4)]).toEqual([1, 3, Infinity, 7]);
});

test.each([
  [0.13, 0.92, false, "0.2 0.4 0.6 0.8"],
  [-1.7e308, 1.7e308, false, "-1e308 0 1e308"],
  [1e-30, 1e300, true, "1 1e83 1e166 1e249"],
  [0, 0, false, "-1 -0.5 0 0.5 1"],
  [0, 40_000, false, "0 10k 20k 30k 40k"],
  [1e-3, 1, true, "0.001 0.01 0.1 1"],
])("an axis copes with %d to %d (logarithmic: %s)", (least, most, isLog, ticks) => {
  expect(
    axisOf(least, most, isLog, 4)
      .ticks.map(({ text }) => text)
      .join(" "),
  ).toBe(ticks);
});
