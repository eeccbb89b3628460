import { describe, expect, test } from "vitest";
import { checked } from "../../../src/projects/edits.ts";
import { merge } from "../../../src/projects/sync/merge.ts";
import type { FileContent } from "../../../src/protocol/sandbox.ts";
import { Chance } from "../../chance.ts";
import { filesOf, projectWith, START, Typist } from "./typist.ts";

type Files = Record<string, FileContent>;

function merged(old: Files | undefined, first: Files, second: Files): Files {
  return filesOf(checked(merge(old && projectWith(old), projectWith(first), projectWith(second)).project));
}

test.each([
  ["far apart", "a\nb\nc\nd", "A\nb\nc\nd", "a\nb\nc\nd\ne\n", "A\nb\nc\nd\ne\n"],
  ["side by side", "lr = 1\nn = 1\n", "lr = 2\nn = 1\n", "lr = 1\nn = 3\n", "lr = 2\nn = 3\n"],
  ["partly the same", "a\nb\nc\n", "A\nb\nc\n", "A\nb\nC\n", "A\nb\nC\n"],
  ["in Windows text", "a\r\n\r\nc\r\n", "\r\nc\r\n", "a\r\n\r\nC\r\n", "\r\nC\r\n"],
])("changes to lines that are %s are joined", (_, old, first, second, both) => {
  expect(merged({ a: old }, { a: first }, { a: second })).toEqual({ a: both });
});

test("a changed line, a binary file and a large file are kept side by side, under names that are free", () => {
  const files = (mark: number) => ({
    "main.py": `x = ${mark}`,
    "out/w.bin": Uint8Array.of(0, mark),
    model: { sha256: `${mark}`, size: 2 ** 30 },
    "main (other version).py": "from last time",
  });
  expect(merged(files(0), files(1), files(2))).toEqual({
    ...files(1),
    "main (other version 2).py": "x = 2",
    "out/w (other version).bin": Uint8Array.of(0, 2),
    "model (other version)": { sha256: "2", size: 2 ** 30 },
  });
  expect(merged(undefined, files(1), files(1))).toEqual(files(1));
});

describe.each([true, false])("a notebook is joined by cells, with ids: %s", (hasIds) => {
  /** A cell is its source, whose first letter is its id, and after a colon what it printed. */
  const notebook = (cells: string) => ({
    "a.ipynb": JSON.stringify({
      cells: cells.split(" ").map((cell) => {
        const [source = "", ...outputs] = cell.split(":");
        return { cell_type: "code", id: hasIds ? source[0] : undefined, metadata: {}, outputs, source };
      }),
    }),
  });
  const cellsOf = (text: unknown) =>
    JSON.parse(`${text}`)
      .cells.map((cell: { source: string[]; outputs: string[]; metadata: object }) =>
        [
          [cell.source].flat().join(""),
          ...cell.outputs,
          ...Object.keys(cell.metadata).map(() => "stale"),
        ].join(":"),
      )
      .join(" ");

  test.each([
    ["cells added at both ends", "x a b c", "a b c y", "x a b c y"],
    ["the same cell added twice", "x a b c", "a b c x", "a b c x"],
    ["a run, and a cell added above it", "a:1 b c", "x a b c", "x a:1 b c"],
    ["two runs", "a:1 b:1 c", "a:2 b c:2", "a:1 b:1 c:2"],
    ["a run, and an edit", "a b:1 c", "a bb c", "a bb:1:stale c"],
    ["a move, and a run", "c a b", "a b c:2", "c:2 a b"],
    ["deletions, a run and an edit", "a", "a b:1 cc", "a cc"],
  ])("%s", (_, first, second, both) => {
    const files = merged(notebook("a b c"), notebook(first), notebook(second));
    expect(Object.values(files).map(cellsOf)).toEqual([both]);
  });

  test("two edits of one line are kept side by side", () => {
    const files = merged(notebook("a b"), notebook("a b1"), notebook("a b2"));
    expect(Object.values(files).map(cellsOf)).toEqual(["a b1", "a b2"]);
  });
});

test("an edit beats a deletion, and so does becoming the entry file", () => {
  expect(merged({ a: "1", b: "1", c: "1" }, { a: "2", c: "1" }, { b: "2" })).toEqual({ a: "2", b: "2" });
  const files = { "main.py": "", "train.py": "" };
  const chosen = projectWith(files, { entry: "train.py", folders: ["new"] });
  const deleted = projectWith({ "main.py": "" }, { name: "Renamed", folders: ["old"] });
  const { project } = merge(projectWith(files, { folders: ["old"] }), deleted, chosen);
  expect(project).toMatchObject({ name: "Renamed", entry: "train.py", folders: ["new"] });
  expect(filesOf(project)).toEqual(files);
});

test("a file makes way for a folder, and a long name stays within the limit", () => {
  const long = `${"n".repeat(197)}.py`;
  expect(merged({}, { data: "1", [long]: "1" }, { "data/a": "2", [long]: "2" })).toEqual({
    "data (other version)": "1",
    "data/a": "2",
    [long]: "1",
    [`${"n".repeat(181)} (other version).py`]: "2",
  });
});

test("no line that either side wrote is lost", () => {
  let joined = 0;
  for (let seed = 0; seed < 2000; seed++) {
    const typist = new Typist(new Chance(seed));
    const [first, second] = [typist.edit(typist.edit(START)), typist.edit(typist.edit(START))];
    const { project, clashes } = merge(START, first, second);
    expect(typist.missingFrom(checked(project)), `seed ${seed}`).toEqual([]);
    joined += Number(clashes.length === 0);
  }
  expect(joined).toBeGreaterThan(500);
});
