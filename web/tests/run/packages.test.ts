import { expect, test } from "vitest";
import { PACKAGE_LIMITS } from "../../src/protocol/packages.ts";
import { surplus } from "../../src/run/packages/store.ts";

const use = (name: string, size: number, usedAt: number) => ({ name, size, usedAt });

test("the files that were used longest ago make room", () => {
  const uses = [use("old", 4, 1), use("new", 4, 3), use("middle", 4, 2)];
  expect(surplus(uses, 12)).toEqual([]);
  expect(surplus(uses, 11)).toEqual(["old"]);
  expect(surplus(uses, -5)).toEqual(["new", "middle", "old"]);
});

test("a file that cannot fit drops no other", () => {
  expect(surplus([use("small", 4, 1), use("huge", 50, 2)], 10)).toEqual(["huge"]);
});

test("the number of files is bounded too", () => {
  const uses = Array.from({ length: PACKAGE_LIMITS.keptFiles + 2 }, (_, at) => use(`${at}`, 0, at));
  expect(surplus(uses, 1)).toEqual(["1", "0"]);
});
