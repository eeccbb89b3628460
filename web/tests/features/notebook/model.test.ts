import { afterEach, beforeEach, expect, test, vi } from "vitest";
import type { CellModel } from "../../../src/features/notebook/model/cell.ts";
import type { NotebookDocument } from "../../../src/features/notebook/model/document.ts";
import { Notebooks } from "../../../src/features/notebook/model/notebooks.ts";
import { MAX_OUTPUTS, MAX_STREAM_CHARS } from "../../../src/features/notebook/model/outputs.ts";
import { readNotebook } from "../../../src/notebook/format.ts";
import { Drafts } from "../../../src/projects/drafts.ts";
import { withMove } from "../../../src/projects/edits.ts";
import { WorkspaceState } from "../../../src/projects/state.ts";
import { Workspace } from "../../../src/projects/workspace.ts";
import type { CellEvent, Output } from "../../../src/protocol/cells.ts";
import type { Cell } from "../../../src/protocol/sandbox.ts";
import type { RunEvent } from "../../../src/run/events.ts";
import { Notices } from "../../../src/ui/notices.ts";
import { Chance } from "../../chance.ts";
import { filesOf, projectWith } from "../../projects/sync/typist.ts";

vi.mock("../../../src/api/client.ts", () => ({}));

const code = (source: string, more = {}) => ({
  cell_type: "code",
  execution_count: null,
  id: source,
  metadata: {},
  outputs: [],
  source: [source],
  ...more,
});
const fileOf = (cells: object[], more = {}) =>
  `${JSON.stringify({ cells, metadata: {}, nbformat: 4, nbformat_minor: 5, ...more }, null, 1)}\n`;
const stream = (text: string, name: "stdout" | "stderr" = "stdout"): Output => ({
  output_type: "stream",
  name,
  text,
});
const shown = (text: string) => ({
  output_type: "display_data" as const,
  data: { "text/plain": text },
  metadata: {},
});

/** A workspace with no storage behind it, and runs that the test plays itself. */
class Bench {
  readonly state = new WorkspaceState();
  readonly drafts = new Drafts();
  readonly notices = new Notices();
  readonly editSince = Workspace.prototype.editSince;
  readonly sent: Cell[] = [];
  readonly notebooks: Notebooks;
  private listener = (_: RunEvent) => {};

  constructor(text: string) {
    this.state.open(projectWith({ "main.py": "", "a.ipynb": text }), "saved");
    this.notebooks = new Notebooks(this, {
      subscribe: (listener) => {
        this.listener = listener;
        return () => {};
      },
      runCell: (cell) => void this.sent.push(cell),
      end: () => {},
    });
  }

  get project() {
    return this.state.project.peek() ?? projectWith({});
  }

  get document(): NotebookDocument {
    const opening = this.notebooks.open("a.ipynb").opening.peek();
    if (!("document" in opening)) throw new Error(JSON.stringify(opening));
    return opening.document;
  }

  get sources(): string[] {
    return this.document.cells.peek().map((cell) => cell.source.peek());
  }

  change = (project: typeof this.project) => this.state.change(project);

  cell(index: number): CellModel {
    return this.document.cells.peek()[index] as CellModel;
  }

  text(path = "a.ipynb"): string {
    return filesOf(this.project)[path] as string;
  }

  saved(path = "a.ipynb") {
    this.drafts.flush();
    return JSON.parse(this.text(path)).cells;
  }

  receive(text: string): void {
    this.state.receive(projectWith({ ...filesOf(this.project), "a.ipynb": text }));
  }

  tell({ key }: CellModel, ...events: CellEvent[]): void {
    for (const event of events) this.listener({ type: "cell", key, event });
  }

  run(cell: CellModel, count: number, ...outputs: (Output | CellEvent)[]): void {
    this.notebooks.run(this.document, [cell]);
    const events = outputs.map(
      (each): CellEvent => ("kind" in each ? each : { kind: "output", output: each }),
    );
    this.tell(cell, { kind: "began", count }, ...events, { kind: "ended", status: "ok" });
  }
}

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test("an edit changes only its own lines, whatever else the file holds and however it was saved", () => {
  const cells = [
    code("a", { outputs: [{ output_type: "hologram", depth: 3 }], unknown: { kept: true } }),
    { cell_type: "future", id: "f", metadata: {}, source: "one string" },
  ];
  const text = `\ufeff${fileOf(cells, { extra: [] })}`.replaceAll("\n", "\r\n");
  const bench = new Bench(text);
  bench.document.setSource(bench.cell(0), "b");
  bench.document.setSource(bench.cell(1), "another string");
  expect(bench.text()).toBe(
    text.replace('    "a"\r\n', '    "b"\r\n').replace("one string", "another string"),
  );
});

test.each([
  ["{", "not JSON"],
  ["<!DOCTYPE html><html>", "a web page"],
  ['{\n<<<<<<< HEAD\n"cells": []}', "merge conflict"],
  ['{"worksheets": []}', "before 2015"],
  ['{"cells": [], "nbformat": 5}', "format 5"],
  ["null", "no cells"],
  ['{"cells": [{"cell_type": "code"}, {"cell_type": "code", "source": [1]}]}', "Cell 2 is damaged"],
])("a broken file names its fault and is left as it is: %s", (text, fault) => {
  const bench = new Bench(text);
  expect(bench.notebooks.open("a.ipynb").opening.peek()).toEqual({
    fault: expect.stringContaining(fault),
    isBroken: true,
  });
  vi.runAllTimers();
  expect(bench.text()).toBe(text);
});

test("outputs are saved as they come, and a progress bar keeps only what still shows", () => {
  const bench = new Bench(fileOf([code("a", { execution_count: 9, outputs: [stream("old")] })]));
  const cell = bench.cell(0);
  bench.notebooks.run(bench.document, [cell]);
  expect([cell.state.value, cell.outputs.value]).toEqual(["queued", [stream("old")]]);
  bench.tell(cell, { kind: "began", count: 1 });
  for (const output of [
    stream("one\ntw"),
    stream("o\n"),
    ...["\r 10%", "\r 20%", "\r100%\r\n", "long\rx"].map((text) => stream(text, "stderr")),
  ])
    bench.tell(cell, { kind: "output", output });
  vi.runAllTimers();
  expect(JSON.parse(bench.text()).cells[0]).toMatchObject({
    execution_count: 1,
    outputs: [
      { name: "stdout", text: ["one\n", "two\n"] },
      { name: "stderr", text: ["100%\r\n", "long\rx"] },
    ],
  });
  expect(cell.state.value).toBe("running");
});

test("a display is updated in every cell, and a waiting clear acts on the next output", () => {
  const bench = new Bench(fileOf([code("a"), code("b")]));
  bench.run(bench.cell(0), 1, { kind: "output", output: shown("first"), displayId: "d" }, stream("kept"));
  bench.run(bench.cell(1), 2, stream("gone"), { kind: "clear", wait: true });
  expect(bench.cell(1).outputs.value).toEqual([stream("gone")]);
  bench.tell(bench.cell(1), { kind: "output", output: shown("second"), displayId: "d" });
  expect(bench.cell(0).outputs.value).toEqual([shown("second"), stream("kept")]);
  bench.tell(bench.cell(1), {
    kind: "update",
    displayId: "d",
    data: { "text/plain": "third" },
    metadata: {},
  });
  expect([0, 1].map((index) => bench.cell(index).outputs.value)).toEqual([
    [shown("third"), stream("kept")],
    [shown("third")],
  ]);
});

test("endless output keeps its beginning and its end, and the file can still be opened", () => {
  const bench = new Bench(fileOf([code("a"), code("b"), code("c")]));
  const lines = Array.from({ length: 300 }, (_, number) => stream(`line ${number}\n`.repeat(1000)));
  bench.run(bench.cell(0), 1, ...lines);
  const { text } = bench.cell(0).outputs.value[0] as { text: string };
  expect(text.length).toBeLessThanOrEqual(MAX_STREAM_CHARS);
  expect(text).toMatch(/^line 0\n[^[]*\d\n\[Torchyard left out[^[]*\nline 299\n$/);
  bench.run(bench.cell(1), 2, ...Array.from({ length: 3000 }, (_, number) => shown(`${number}`)));
  const many = bench.cell(1).outputs.value;
  expect([many.length <= MAX_OUTPUTS, many[0], many.at(-1)]).toEqual([true, shown("0"), shown("2999")]);
  bench.run(bench.cell(2), 3, ...Array.from({ length: 8 }, () => shown("x".repeat(8e6))), stream("done"));
  expect(bench.cell(2).outputs.value.slice(4)).toMatchObject([
    { text: expect.stringContaining("40 MB") },
    stream("done"),
  ]);
});

test("pasted pictures and short lines count as the file holds them, so that it stays small enough to open", () => {
  const attachments = { "a.png": { "image/png": "A".repeat(37e6) } };
  const bench = new Bench(
    fileOf([{ cell_type: "markdown", metadata: {}, source: "", attachments }, code("a")]),
  );
  expect(() => bench.document.attach(bench.cell(0), "b.png", "image/png", "A".repeat(4e6))).toThrow("40 MB");
  bench.run(bench.cell(1), 1, stream("1\n".repeat(400_000)));
  expect(bench.cell(1).outputs.value).toEqual([stream(expect.stringContaining("40 MB"), "stderr")]);
});

test("an output is marked while its cell differs from what ran, also after the file is opened again", () => {
  const bench = new Bench(fileOf([code("a")]));
  const cell = bench.cell(0);
  bench.notebooks.run(bench.document, [cell]);
  bench.document.setSource(cell, "typed while it waits");
  bench.tell(cell, { kind: "began", count: 4 }, { kind: "output", output: stream("1") });
  expect([cell.isStale.value, new Bench(fileOf(bench.saved())).cell(0).isStale.value]).toEqual([true, true]);
  const runElsewhere = { ...bench.saved()[0], execution_count: 5 };
  expect(new Bench(fileOf([runElsewhere])).cell(0).isStale.value).toBe(false);
  bench.document.setSource(cell, "a");
  expect([cell.isStale.value, bench.saved()[0].metadata]).toEqual([false, {}]);
});

test.each([4, 5])(
  "any changes leave a sound file of format 4.%i, and can all be undone and redone",
  (minor) => {
    for (let seed = 0; seed < 60; seed++) {
      const chance = new Chance(seed);
      const ran = { execution_count: 1, outputs: [{ name: "stdout", output_type: "stream", text: ["1"] }] };
      const attached = {
        attachments: { "p.png": { "image/png": "AAAA" } },
        cell_type: "markdown",
        id: "m",
        metadata: {},
        source: ["m"],
      };
      const cells = [code("a", ran), attached, code("b"), code("c", ran)];
      const start = fileOf(
        cells.map((cell) => (minor < 5 ? { ...cell, id: undefined } : cell)),
        { nbformat_minor: minor },
      );
      const bench = new Bench(start);
      const { document } = bench;
      for (let turn = 0; turn < 25; turn++) {
        const some = document.cells.value.filter(() => chance.below(3) === 0);
        const [index, type] = [
          chance.below(document.cells.value.length + 1),
          chance.among(["code", "markdown", "raw"] as const),
        ];
        chance.among([
          () => document.insert(index, type, `new ${turn}`),
          () => document.remove(some),
          () => document.move(some, index),
          () => document.paste(index, document.copy(some)),
          () => document.setType(some, type),
          () => some[0] && document.split(some[0], 1),
          () => document.merge(some),
          () => document.clearOutputs(some),
          () => document.undo(),
        ])();
        const saved = bench.saved();
        const ids = saved.flatMap(({ id }: { id?: string }) => id ?? []);
        expect(new Set(ids).size).toBe(minor < 5 ? 0 : saved.length);
        for (const cell of saved) {
          const isCode = cell.cell_type === "code";
          expect(["outputs" in cell, "execution_count" in cell, isCode && "attachments" in cell]).toEqual([
            isCode,
            isCode,
            false,
          ]);
        }
      }
      const end = bench.text();
      let undone = 0;
      for (; document.canUndo.value; undone++) document.undo();
      expect(bench.text()).toBe(start);
      for (; undone > 0; undone--) document.redo();
      expect(bench.text()).toBe(end);
    }
  },
);

test("a change from another place is merged with outputs that wait to be saved, and the cells stay themselves", () => {
  const bench = new Bench(fileOf([code("a"), code("b")]));
  const cell = bench.cell(0);
  bench.run(cell, 1, stream("mine"));
  const theirs = { execution_count: 7, outputs: [stream("theirs")] };
  bench.receive(fileOf([code("new"), code("a", theirs), code("b", { ...theirs, source: ["edited"] })]));
  expect([bench.sources, bench.cell(1) === cell]).toEqual([["new", "a", "edited"], true]);
  expect([1, 2].map((index) => bench.cell(index).outputs.value)).toEqual([
    [stream("mine")],
    [stream("theirs")],
  ]);
  expect(Object.keys(filesOf(bench.project))).toEqual(["main.py", "a.ipynb"]);
});

test("typing in a large notebook waits, follows a rename, and is kept beside a version that clashes", () => {
  const picture = { outputs: [shown("x".repeat(1e6))] };
  const bench = new Bench(fileOf([code("a"), code("b", picture)]));
  const [{ document }, cell, before] = [bench, bench.cell(0), bench.text()];
  document.setSource(cell, "mine");
  expect([bench.text() === before, bench.drafts.areAny.value]).toEqual([true, true]);
  bench.receive(fileOf([code("a", { source: ["theirs"] }), code("b", picture)]));
  expect(["a.ipynb", "a (other version).ipynb"].map((path) => bench.saved(path)[0].source)).toEqual([
    ["mine"],
    ["theirs"],
  ]);
  expect(bench.notices.all.value[0]?.text).toContain("Both versions are kept");

  document.setSource(cell, "renamed");
  bench.state.change(withMove(bench.project, "a.ipynb", "week/b.ipynb"), {
    from: "a.ipynb",
    to: "week/b.ipynb",
  });
  vi.runAllTimers();
  expect(readNotebook(bench.text("week/b.ipynb")).notebook.cells[0]?.source).toEqual(["renamed"]);
  expect(bench.text()).toBeUndefined();
});

test("Run takes the notebook that is shown, with its tags, and a dropped cell keeps its outputs", async () => {
  const text = { cell_type: "markdown", metadata: {}, source: "# Title" };
  const cells = [
    text,
    code("a", { metadata: { tags: ["raises-exception"] } }),
    code(" "),
    code("b", { outputs: [stream("old")] }),
  ];
  const bench = new Bench(fileOf(cells));
  expect(await bench.notebooks.runShown()).toBe(false);
  bench.state.showFile("a.ipynb");
  expect(await bench.notebooks.runShown()).toBe(true);
  expect(bench.sent).toMatchObject([
    { path: "a.ipynb", source: "a", cell: 2, mayRaise: true },
    { source: "b", cell: 4, mayRaise: false },
  ]);
  bench.tell(bench.cell(3), { kind: "ended", status: "dropped" });
  expect([bench.cell(3).state.value, bench.cell(3).outputs.value]).toEqual(["idle", [stream("old")]]);
});
