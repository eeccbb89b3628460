import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { described, runsToShare } from "../../src/features/share/runs.ts";
import type { Control } from "../../src/protocol/stage.ts";
import { RunValues } from "../../src/replay/runs.ts";
import { Tracker } from "../../src/run/tracker.ts";
import { csvOf } from "../../src/stage/charts/csv.ts";
import type { Line } from "../../src/stage/charts/line.ts";
import { ChartSet } from "../../src/stage/charts/model.ts";
import { overlaysOf } from "../../src/stage/charts/strokes.ts";
import { isHigherBetter } from "../../src/stage/runs/best.ts";
import { differencesOf } from "../../src/stage/runs/differences.ts";
import type { Setting } from "../../src/stage/runs/list.ts";
import { scalars, slider } from "../protocol/messages.ts";

let charts: ChartSet;
let tracker: Tracker;

function start(...settings: Setting[]): void {
  charts.reset();
  tracker = new Tracker({ charts, receive() {} });
  execute(...settings);
}

const execute = (...settings: Setting[]) => tracker.execute(() => ({ settings, code: undefined, cell: "" }));
const log = (name: string, ...points: number[]) => tracker.receive(scalars(name, ...points));
const constant = (name: string, value: string): Setting => ({ kind: "constant", name, value });
const valuesOf = (line?: Line) => [...(line?.values.subarray(0, line.length) ?? [])];
const linesOf = () => charts.runs.all.map((run) => run.latestLines.map(valuesOf));
const table = () => differencesOf(charts.runs.all).map(({ name, values }) => [name, ...values.values()]);

function set(value: number, after = 5000): void {
  vi.advanceTimersByTime(after);
  tracker.receive({
    type: "controls",
    controls: [{ ...slider, label: "lr", value } as Control],
    revision: 0,
  });
}

function branch(count: number, changes: { label: string; from: string; to: string }[] = []): void {
  tracker.receive({
    type: "branch",
    step: count,
    cuts: [{ name: "loss", source: "", count }],
    changes,
    name: "",
  });
}

beforeEach(() => {
  vi.useFakeTimers();
  charts = new ChartSet(() => {});
  start();
});
afterEach(() => void vi.useRealTimers());

test("a branch goes on from its cut, and the old line keeps the value that it was trained with", () => {
  set(2);
  log("loss", 0, 5, 1, 4, 2, 90, 3, Number.NaN);
  log("late", 3, 1);
  set(0.1);
  branch(2);
  log("loss", 2, 3, 3, 2);
  expect(linesOf()).toEqual([[[5, 4, 90, Number.NaN], [1]], [[5, 4, 3, 2]]]);
  expect(table()).toEqual([["lr", "2", "0.1"]]);
  expect(charts.present?.origin).toEqual({ number: 1, step: 1 });
  expect(overlaysOf(charts).overlays.map(({ label }) => label)).toEqual(["Run 1 · lr 2"]);
  expect(charts.runs.all[0]?.results[0]).toMatchObject({
    last: [3, Number.NaN],
    least: [1, 4],
    most: [2, 90],
  });
});

test("a cut counts points across restarts, repeated steps and earlier branches", () => {
  log("loss", 0, 1, 0, 2, 1, 3, 0, 4, 1, 5);
  branch(4);
  expect(valuesOf(charts.lines[0])).toEqual([4]);
  log("loss", 1, 6, 2, 7);
  branch(5);
  expect(valuesOf(charts.lines[0])).toEqual([4, 6]);
  branch(1);
  expect(valuesOf(charts.lines[0])).toEqual([1]);
  branch(0);
  log("loss", 0, 8, 1, 9);
  branch(1);
  expect(valuesOf(charts.lines[0])).toEqual([8]);
});

test("what a script's branch sets in the optimizer is a setting of both runs, and of later branches", () => {
  log("loss", 0, 1, 1, 1);
  branch(1, [{ label: "lr", from: "1", to: "0.01" }]);
  log("loss", 1, 2, 2, 2);
  branch(2);
  expect(table()).toEqual([["lr", "1", "0.01", "0.01"]]);
  branch(1); // from before the rate was set
  expect(table()).toEqual([["lr", "1", "0.01", "0.01", "1"]]);
  expect(charts.runs.all.map(({ origin }) => origin?.number)).toEqual([undefined, 1, 2, 1]);
});

test("a control's changes are noted with their steps, a drag as one, and a restart after one begins a run", () => {
  set(1);
  log("loss", 0, 9);
  set(2);
  log("loss", 1, 8);
  set(3, 100);
  log("loss", 2, 7);
  set(4);
  log("loss", 3, 6, 0, 5);
  expect(linesOf()).toEqual([[[9, 8, 7, 6]], [[5]]]);
  expect(table()).toEqual([["lr", "1 → 3 at 1", "4"]]);
  expect(charts.runs.all.map(({ controls }) => controls.get("lr"))).toEqual([1, 4]);

  for (const value of [5, 6, 7]) {
    set(value, 50);
    log("loss", -value, value);
  }
  expect(table()).toEqual([["lr", "1 → 3 at 1", "7"]]);
});

test("a cell that logs a name again begins a run, and one that goes on or logs another name does not", () => {
  start(constant("lr", "1"));
  log("loss", 0, 9);
  execute(constant("lr", "1"));
  log("loss", 1, 8);
  execute();
  log("accuracy", 0, 0.5);
  execute(constant("lr", "2"));
  log("loss", 2, 7);
  execute(constant("lr", "3"));
  log("loss", 0, 6);
  expect(linesOf()).toEqual([[[9, 8], [0.5]], [[9, 8, 7]], [[6]]]);
  expect(table()).toEqual([["lr", "1", "2", "3"]]);
  expect(charts.lines.map(valuesOf)).toEqual([[6], [0.5]]);
});

test("a share and the CSV have the ticked runs, and nothing of the others", async () => {
  const values = new RunValues();
  charts.onLogged = (run, series) => values.add(0, run, series);
  const key = (value: string) => constant("API_KEY", value);
  for (const [value, settings] of [
    [1, [constant("=lr", "-1"), constant("only", "a"), key("'one'")]],
    [2, [constant("=lr", "hidden"), constant("only", "b"), key("'two'")]],
    [3, [constant("=lr", "-2+3"), constant("only", "a"), key("''")]],
  ] as const) {
    start(...settings);
    log('=A1&"b"', 0, value);
  }
  const [first, second] = charts.runs.all;
  expect(charts.ticked).toEqual([second]);
  charts.runs.edit(first ?? expect.unreachable(), { tick: true, name: "@first" });
  charts.runs.edit(second ?? expect.unreachable(), { tick: false });

  const shared = runsToShare(charts);
  expect([...described(shared).values()].map(({ settings }) => settings)).toEqual([
    [constant("=lr", "-1")],
    [constant("=lr", "-2+3")],
  ]);
  expect(values.take(shared, 1).series.map(({ run, points }) => [run, points[2]])).toEqual([
    [0, 1],
    [1, 3],
  ]);
  expect((await (await csvOf(charts)).text()).split("\r\n")).toEqual([
    'name,source,run,restart,step,value,run name,"constant =lr","constant API_KEY"',
    `"'=A1&""b""","",1,0,0,1,"'@first",-1,"'one'"`,
    `"'=A1&""b""","",3,0,0,3,"Run 3","'-2+3","''"`,
    "",
  ]);
});

test("a list that nothing stores keeps its latest runs, and the named ones", () => {
  for (let run = 1; run <= 30; run++) {
    start();
    log("loss", 0, run);
    if (run === 2) Object.assign(charts.present ?? {}, { name: "good" });
  }
  expect(charts.runs.all.map(({ number }) => number).slice(0, 3)).toEqual([2, 11, 12]);
});

test("the best value is the highest where the name says so", () => {
  const higher = ["accuracy", "val_acc", "Accuracy/test", "valAcc", "top5", "acc1", "mAP", "episode reward"];
  const lower = ["loss", "loss/test", "reward_loss", "error", "accumulated", "lr"];
  expect([...higher, ...lower].filter(isHigherBetter)).toEqual(higher);
});
