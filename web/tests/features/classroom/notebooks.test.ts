import { expect, test, vi } from "vitest";
import { runOfNotebooks } from "../../../src/features/classroom/notebooks.ts";
import { withStaleMark } from "../../../src/protocol/stale.ts";

vi.mock("../../../src/api/client.ts", () => ({}));

const ran = { cell_type: "code", source: "x", execution_count: 1, outputs: [] };
const unrun = { ...ran, execution_count: null };
const raised = (ename: string) => ({ ...ran, outputs: [{ output_type: "error", ename }] });

test.each([
  [[unrun], "none", false],
  [[ran, { ...unrun, source: " " }, { cell_type: "markdown", source: "text" }], "finished", false],
  [[ran, unrun], "stopped", false],
  [[raised("KeyboardInterrupt")], "stopped", false],
  [[raised("ValueError"), ran], "failed", false],
  [[{ ...raised("ValueError"), metadata: { tags: ["raises-exception"] } }], "finished", false],
  [[{ ...ran, metadata: withStaleMark({}, true, 1) }], "finished", true],
])("a hand-in's mark comes from its notebook's file: %#", async (cells, run, edited) => {
  const files = [
    { path: "lab.ipynb", content: JSON.stringify({ cells }) },
    { path: "next week.ipynb", content: JSON.stringify({ cells: [unrun] }) },
    { path: "broken.ipynb", content: "{" },
  ];
  expect(await runOfNotebooks(files)).toEqual({ run, edited });
});
