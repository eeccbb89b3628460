import { expect, test } from "vitest";
import { readNumber } from "../../src/lib/numbers.ts";

test.each([
  ["12", 12, 12],
  ["1,234", 1234, 1.234],
  ["1,234.5", 1234.5, undefined],
  ["1.234,5 €", undefined, 1234.5],
  ["12,34,567", 1_234_567, undefined],
  ["($5)", -5, -5],
  ["12.5%", 0.125, undefined],
  ["−1e3", -1000, -1000],
  ["１２", 12, 12],
])("%s is %s with a decimal point, and %s with a comma", (cell, point, comma) => {
  expect(readNumber(cell)).toMatchObject({ ".": point, ",": comma });
});

test.each(["", "-", "--1", "1.2.3", "$1€", "1e999", "12 kg"])("%j is no number", (cell) => {
  expect(readNumber(cell)).toBeUndefined();
});
