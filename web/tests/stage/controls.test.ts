import { expect, test } from "vitest";
import { ControlSet } from "../../src/stage/controls/model.ts";
import { fitted, trackOf, typedValue } from "../../src/stage/controls/track.ts";
import { controls, slider } from "../protocol/messages.ts";

test("values can be preset and read, and an old echo does not undo one", () => {
  const set = new ControlSet(() => {});
  set.preset({ a: "4", later: "x" });
  expect(set.opening().map(({ label, value, signature }) => [label, value, signature])).toEqual([
    ["a", "4", null],
    ["later", "x", null],
  ]);

  const echo = controls([{ ...slider, value: 4 }], 2);
  set.receive(echo);
  set.choose(slider, 7);
  set.receive(echo);
  expect(set.values()).toEqual({ a: 7, later: "x" });

  set.reset();
  set.receive(controls([{ ...slider, signature: "edited" }], 3));
  expect(set.values()).toEqual({ later: "x" });
});

test.each([
  { low: 0, high: 1 },
  { low: -3, high: 3, step: 0.1 },
  { low: 1e-5, high: 1, log: true },
])("a track runs from end to end, and each of its values leads back to its position: %o", (form) => {
  const { last, valueAt, positionOf } = trackOf({ ...slider, ...form });
  const positions = Array.from({ length: last + 1 }, (_, position) => position);
  expect([valueAt(0), valueAt(last)]).toEqual([form.low, form.high]);
  expect(positions.map(valueAt).map(positionOf)).toEqual(positions);
});

test("a value is fitted to the slider's range and step", () => {
  expect([-1, 0.31, 99].map((value) => fitted({ ...slider, step: 0.1 }, value))).toEqual([0, 0.3, 9]);
});

test("the slider's range decides what a comma means", () => {
  expect([9, 5000].map((high) => typedValue({ ...slider, high }, "1,250"))).toEqual([1.25, 1250]);
  expect(typedValue(slider, "5%")).toBeUndefined();
});
