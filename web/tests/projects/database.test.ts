import { expect, test } from "vitest";
import { originOf } from "../../src/projects/database.ts";
import { BORROWED } from "../../src/projects/project.ts";

test("a project from before links were marked counts as borrowed, unless its source is known", () => {
  expect(originOf({ id: "a1", origin: null }, 2)).toBe(BORROWED);
  expect(originOf({ id: "a1", origin: "mnist" }, 2)).toBe("mnist");
  expect(originOf({ id: "lesson-ada", origin: null }, 2)).toBeNull();
  expect(originOf({ id: "a1", origin: null }, 3)).toBeNull();
});
