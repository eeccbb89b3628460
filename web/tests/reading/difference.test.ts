import { expect, test } from "vitest";
import { piecesOf } from "../../src/reading/difference.ts";

test("a difference shows three lines on either side of a change, and counts the rest", () => {
  const old = [..."abcdefghij"].join("\n");
  expect(piecesOf(old, old.replace("f", "F"), false)).toEqual([
    { kind: "skipped", text: "2 unchanged lines" },
    { kind: "same", text: "  c\n  d\n  e\n" },
    { kind: "removed", text: "- f\n" },
    { kind: "added", text: "+ F\n" },
    { kind: "same", text: "  g\n  h\n  i\n  j\n" },
  ]);
});
