// Decides where one of a Python's rows in the table of runs ends and the next begins, and notes each one's settings.
//
// Within one Python, a new run begins at a branch, and where a series starts again after a control has changed or
// in another execution of a cell. A series that starts again under the same settings stays in its run.

import { brief } from "../lib/format.ts";
import type { Branch, Cut } from "../protocol/history.ts";
import type { Control, Series, StageMessage } from "../protocol/stage.ts";
import { keyOf } from "../stage/charts/line.ts";
import type { ChartSet } from "../stage/charts/model.ts";
import { type KeptRun, MAX_RUN_NAME_CHARS, type Setting } from "../stage/runs/list.ts";
import type { Stage } from "../stage/stage.ts";

/** A slider's moves with less between them are one change, and a run that they cut this short is not kept. */
const DRAG_MS = 1000;
/** Points may trail a control's change by this long. */
const TRAIL_MS = 300;
const MAX_CHANGE_CHARS = 1000;

/** The code that is being executed. */
export type Source = Pick<KeptRun, "settings" | "code" | "cell">;

interface Change {
  setting: Setting;
  /** The setting's text before the change, and the change's step. */
  before: string;
  step: number | undefined;
  value: string;
  at: number;
}

export class Tracker {
  /** As the script has them. */
  private controls: readonly Control[] = [];
  private describe: (() => Source) | undefined;
  private source: Source | undefined;
  /** That of the present run. */
  private ranSource: Source | undefined;
  /** The series that the present execution has logged to. */
  private readonly logged = new Set<string>();
  /** The last change to each control in the present run. */
  private readonly changes = new Map<string, Change>();
  private isFresh = true;
  /** The steps at which the present run's line left those of earlier runs, in order. */
  private forks: { step: number; parent: KeptRun }[] = [];

  private readonly charts: ChartSet;

  constructor(private readonly stage: Pick<Stage, "charts" | "receive">) {
    this.charts = stage.charts;
  }

  /** Passes a message on to the stage. */
  receive(message: StageMessage): void {
    if (message.type === "controls") this.controls = message.controls;
    if (message.type === "scalars") this.log(message.series);
    else if (message.type === "branch") this.branch(message);
    else this.stage.receive(message);
  }

  /** The entry file or a cell begins. `describe` is called only if it logs something. */
  execute(describe: () => Source): void {
    this.describe = describe;
    this.source = undefined;
    this.logged.clear();
  }

  private log(series: readonly Series[]): void {
    const { charts } = this;
    const run = charts.present;
    this.source ??= this.describe?.();
    let rest = series;
    if (!run) this.begin();
    else if (series.some((each) => this.isRerun(each))) this.begin();
    else if (!this.isFresh && this.hasOtherControls()) {
      const parts = series.map((each) => partAtRestart(each, charts.lineOf(each)?.lastStep));
      if (parts.some(({ restarts }) => restarts)) {
        charts.receive({ series: parts.flatMap(({ before }) => before) });
        rest = parts.flatMap(({ after }) => after);
        const isDragged = Date.now() - run.began < DRAG_MS && !run.origin;
        if (isDragged && !run.name) charts.runs.remove([run]);
        this.begin();
      }
    }
    for (const each of series) this.logged.add(keyOf(each));
    this.note(rest[0]?.points[0]);
    this.isFresh = false;
    charts.receive({ series: [...rest] });
  }

  /** The lines so far stay with their run, and a new one goes on from the cuts. */
  private branch({ step, cuts, changes, name }: Branch): void {
    const { charts } = this;
    const steps = cuts.flatMap((cut) => {
      const [line, index = 0] = charts.find(cut) ?? [];
      return line ? [line.pointAt(index)[0]] : [];
    });
    const left = charts.present;
    if (!left) return;
    // A step from before the present run began is an earlier run's, as in a sweep from one snapshot.
    const parent = this.forks.find((fork) => step <= fork.step)?.parent ?? left;
    this.forks = [...this.forks.filter((fork) => fork.step < step), { step, parent }];
    const origin = { number: parent.number, step: Math.max(0, ...steps) };
    const run = Object.assign(this.begin(cuts), { origin, name: name.slice(0, MAX_RUN_NAME_CHARS) });
    // What a script's own branch sets in the optimizer holds for the branches of that one too.
    const isSet = (setting: Setting) => setting.kind === "optimizer";
    const set = new Map(parent.settings.filter(isSet).map(({ name, value }) => [name, value]));
    for (const { label, from, to } of changes) {
      if (this.controls.some((control) => isChangeOf(control, label, to))) continue;
      for (const { settings } of [parent, left]) {
        if (!settings.some((each) => isSet(each) && each.name === label))
          settings.push({ kind: "optimizer", name: label, value: from });
      }
      set.set(label, to);
    }
    for (const [name, value] of set) run.settings.push({ kind: "optimizer", name, value });
    charts.showsTable.value = true;
    charts.runs.announce();
  }

  private begin(cuts?: readonly Cut[]): KeptRun {
    // The run that ends was not trained with the change that ended it.
    for (const { setting, before, at } of this.changes.values()) {
      if (before && Date.now() - at < TRAIL_MS) setting.value = before;
    }
    this.changes.clear();
    if (!cuts) this.forks = [];
    this.ranSource = this.source ?? this.ranSource;
    const run = Object.assign(this.charts.runs.create(), this.ranSource);
    run.settings = [...run.settings];
    this.isFresh = true;
    this.charts.begin(run, cuts);
    this.note(undefined);
    return run;
  }

  /** Another execution takes a series up: from an earlier step, or with other code. */
  private isRerun(series: Series): boolean {
    const line = this.charts.lineOf(series);
    if (!line || this.isFresh || this.source === this.ranSource || this.logged.has(keyOf(series)))
      return false;
    if (line.run !== this.charts.present?.number) return false;
    const [now, before] = [this.source, this.ranSource].map((each) => JSON.stringify(each?.settings));
    return (series.points[0] ?? 0) <= line.lastStep || now !== before;
  }

  private hasOtherControls(): boolean {
    return this.controls.some((control) => {
      const change = this.changes.get(control.label);
      return change && (change.before || change.value !== textOf(control));
    });
  }

  /** A control's value counts from the first point that is logged with it. */
  private note(step: number | undefined): void {
    const run = this.charts.present;
    for (const control of this.controls) {
      const { kind, label, text = label, wakes } = control;
      const [value, last, at] = [textOf(control), this.changes.get(label), Date.now()];
      if (!run || kind === "action" || last?.value === value) continue;
      const setting = last?.setting ?? { kind: "control", name: text || label, value };
      if (!last) run.settings.push(setting);
      let change = { setting, before: "", step, value, at };
      if (last && !this.isFresh) {
        const isSame = last.before && (at - last.at < DRAG_MS || last.before.length > MAX_CHANGE_CHARS);
        change = isSame ? { ...last, value, at } : { ...change, before: setting.value || '""' };
      } else if (!wakes) run.controls.set(label, control.value);
      setting.value = change.before ? `${change.before} → ${value} at ${change.step}` : value;
      this.changes.set(label, change);
    }
  }
}

/** A control may share its label with a setting of the optimizer. */
function isChangeOf({ label, text = label, value }: Control, name: string, to: string): boolean {
  if (name !== label && name !== text) return false;
  return typeof value !== "number" || Math.abs(Number(to) - value) <= 1e-2 * Math.abs(value);
}

function textOf({ value }: Control): string {
  return typeof value === "number"
    ? brief(value, 6)
    : value === true
      ? "on"
      : value === false
        ? "off"
        : value;
}

/** A series that is new goes after, and one that only goes on stays before. */
function partAtRestart(series: Series, lastStep: number | undefined) {
  const { points } = series;
  let at = 0;
  if (lastStep !== undefined) {
    while (at < points.length && (points[at] ?? 0) >= (points[at - 2] ?? lastStep)) at += 2;
  }
  const part = (some: Float64Array) => (some.length > 0 ? [{ ...series, points: some }] : []);
  const restarts = lastStep !== undefined && at < points.length;
  return { restarts, before: part(points.subarray(0, at)), after: part(points.subarray(at)) };
}
