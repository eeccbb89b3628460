import { expect, test } from "vitest";
import { afterMove, checkPath, foldersAbove, isClutter } from "../../src/projects/paths.ts";

test.each(["main.py", "data/größe 1.csv", "a..b/.keep", "a".repeat(200)])("%s is a path", (path) => {
  expect(() => checkPath(path)).not.toThrow();
});

test.each(["../a", "a/../../b", "/etc/a", "C:/a"])("%s leads outside", (path) => {
  expect(() => checkPath(path)).toThrow("leads outside the project");
});

test.each(["", "a/", "a//b", "./a", "a\\b", "a\nb", "\ud800", "a".repeat(201)])("%j is no name", (path) => {
  expect(() => checkPath(path)).toThrow("will not do as a name");
});

test("a folder's move takes along what it holds, and not what begins like it", () => {
  const moved = ["data", "data/a.csv", "database.py"].map((path) => afterMove(path, "data", "in/put"));
  expect(moved).toEqual(["in/put", "in/put/a.csv", "database.py"]);
});

test("the folders above a path are listed from the top", () => {
  expect([foldersAbove("a/b/c.py"), foldersAbove("c.py")]).toEqual([["a", "a/b"], []]);
});

test("clutter is known by a whole name, at any depth", () => {
  expect([".git/HEAD", "a/__pycache__/b.pyc", ".gitignore", "my.git/a"].map(isClutter)).toEqual([
    true,
    true,
    false,
    false,
  ]);
});
