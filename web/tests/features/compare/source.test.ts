import { expect, test } from "vitest";
import { cellsIn, withCode } from "../../../src/features/compare/code.ts";
import { constantsOf } from "../../../src/features/compare/constants.ts";
import { argumentsOf, Executed } from "../../../src/features/compare/source.ts";
import { newProject } from "../../../src/projects/project.ts";
import type { Work } from "../../../src/protocol/sandbox.ts";
import { sourceOf } from "../../../src/protocol/source.ts";

const projectOf = (files: Record<string, string>) =>
  newProject({
    name: "",
    entry: Object.keys(files)[0] ?? "",
    files: Object.entries(files).map(([path, content]) => ({ path, content })),
  });

const notebookOf = (...sources: string[]) =>
  JSON.stringify({
    cells: sources.map((source) => ({ cell_type: "code", source, outputs: [{ text: source }] })),
    nbformat: 4,
  });

test("top-level constants are found, and not what only looks like one", () => {
  const { values } = constantsOf(
    [
      "lr = 3e-4  # it's small",
      "WIDTH: int = 2**7",
      "a, sizes = -1, (2, 3)",
      'kind = "adam"\r',
      "steps = 10",
      "steps = 20",
      '"""',
      "in_text = 1",
      '"""',
      "f(",
      "argument=1",
      ")",
      "    inner = 1",
      "computed = lr * 2",
      `long = ${"1".repeat(150)}x`,
    ].join("\n"),
  );
  expect(Object.fromEntries(values)).toEqual({
    lr: "3e-4",
    WIDTH: "2**7",
    a: "-1",
    sizes: "(2, 3)",
    kind: '"adam"',
    steps: "10 then 20",
  });
});

test("a changed constant is a setting, and any other change is another version of the code", () => {
  const settingsOf = (main: string, model: string) => {
    const [executed, project] = [new Executed(), projectOf({ "main.py": main, "net/model.py": model })];
    executed.note({ kind: "entry" }, project);
    const { settings } = executed.describe({ kind: "entry" }, project, undefined);
    return Object.fromEntries(settings.map(({ name, value }) => [name, value]));
  };
  const first = settingsOf("lr = 1\nrun()", "W = 8");
  expect(settingsOf("lr = 2\nrun()", "W = 9")).toEqual({ lr: "2", "net.model.W": "9", code: first.code });
  expect(settingsOf("lr = 1\nrun()", "W = 8\nf()").code).not.toBe(first.code);
});

test("a notebook's run has the cells as they were executed, whatever has been typed or run below", () => {
  const executed = new Executed();
  const project = projectOf({ "a.ipynb": notebookOf("lr = 999", "train()", "test()") });
  function run(key: string, source: string) {
    const work: Work = { kind: "cell", path: "a.ipynb", source, line: 1, cell: 1, key };
    executed.note(work, project);
    return executed.describe(work, project, ["lr", "train", "test"]);
  }
  run("lr", "lr = 0.1");
  const { settings, code } = run("train", "train()");
  expect(settings[0]).toEqual({ kind: "constant", name: "lr", value: "0.1" });
  run("test", "test()");
  expect(run("train", "train()").settings).toEqual(settings);

  const cells = cellsIn(withCode(project, code ?? expect.unreachable()).files[0]);
  expect(cells.map((cell) => [sourceOf(cell), cell.outputs])).toEqual([
    ["lr = 0.1", []],
    ["train()", [{ text: "train()" }]],
    ["test()", [{ text: "test()" }]],
  ]);
});

test("arguments are told apart by option", () => {
  const settings = argumentsOf(["data", "--lr", "-0.1", "--fast", "--sizes=1", "2"]);
  expect(settings.map(({ name, value }) => `${name}: ${value}`)).toEqual([
    "arguments: data",
    "--lr: -0.1",
    "--fast: given",
    "--sizes: 1 2",
  ]);
});
