import { expect, test } from "vitest";
import type { NotebookCell } from "../../src/notebook/format.ts";
import { changesOf } from "../../src/reading/cells.ts";

const code = (source: string, fields = {}): NotebookCell => ({ cell_type: "code", source, ...fields });
const result = (text: string, execution_count: number) => ({
  execution_count,
  outputs: [{ output_type: "execute_result", execution_count, data: { "text/plain": text }, metadata: {} }],
});
const told = (before: NotebookCell[], after: NotebookCell[]) =>
  changesOf(before, after).map((each) => `${each.kind} ${"count" in each ? each.count : each.number}`);

test("tells edited cells from new and removed ones", () => {
  const before = ["import torch", "loss = todo(model)", "plot()", "constructor", "gone"].map((each) =>
    code(each),
  );
  const after = ["import torch", "x = 1", "loss = mse(model)", "plot()", "constructor"].map((each) =>
    code(each),
  );
  expect(told(before, after)).toEqual(["skipped 1", "added 2", "edited 3", "skipped 2", "removed 5"]);
});

test("pairs a filled-in answer with its question, though cells follow it", () => {
  expect(told([code("answer = None")], [code("answer = 42"), code("plot()")])).toEqual([
    "edited 1",
    "added 2",
  ]);
});

test("knows a rewritten cell by its id", () => {
  const after = [code("answer", { id: "a" }), code("more", { id: "b" })];
  expect(told([code("# your turn", { id: "a" })], after)).toEqual(["edited 1", "added 2"]);
});

test("counts another output as a change, but not another execution count", () => {
  const before = [code("a", result("1", 1)), code("b", result("2", 2))];
  const after = [code("a", result("1", 7)), code("b", result("3", 8))];
  expect(told(before, after)).toEqual(["skipped 1", "outputs 2"]);
  expect(told([], after)).toEqual(["added 1", "added 2"]);
  expect(told(before, [])).toEqual(["removed 1", "removed 2"]);
});
