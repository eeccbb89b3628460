// A project's runs and branches, as the table lists them. Whoever is their keeper stores them.

import { signal } from "@preact/signals";
import type { ControlValue } from "../../protocol/stage.ts";
import type { Line, Point } from "../charts/line.ts";

export const MAX_TICKED = 10;
export const MAX_RUN_NAME_CHARS = 60;
/** Of the runs that only this tab has, the oldest that is neither ticked nor named makes way for one more. */
const MAX_UNSTORED = 20;

/** Something in which two runs may differ. The value of "code" is a hash. */
export interface Setting {
  kind: "control" | "optimizer" | "argument" | "constant" | "code";
  name: string;
  value: string;
}

export interface Result {
  name: string;
  source: string;
  last: Point;
  least: Point;
  most: Point;
}

export interface Code {
  entry: string;
  args: readonly string[];
  files: readonly { path: string; content: string }[];
}

export class KeptRun {
  name = "";
  /** Until the user chooses, a run is ticked while it is the previous one. */
  tick: boolean | undefined;
  began = Date.now();
  /** For a branch, the run that it left and the step at which it did. */
  origin: { number: number; step: number } | undefined;
  /** The place of the notebook's cell that began it. */
  cell = "";
  settings: Setting[] = [];
  /** Their values at its start, by label. */
  controls = new Map<string, ControlValue>();
  /** These two are missing while only the store has them. */
  lines: Line[] | undefined = [];
  code: Code | undefined;
  storedResults: Result[] = [];
  isStored = false;
  /** The store has refused its latest state. */
  isRefused = false;

  constructor(readonly number: number) {}

  get title(): string {
    return this.name || `Run ${this.number}`;
  }

  get latestLines(): Line[] {
    return this.lines?.filter(({ isLatest }) => isLatest) ?? [];
  }

  get results(): Result[] {
    if (!this.lines) return this.storedResults;
    return this.latestLines.map((line) => ({
      name: line.name,
      source: line.source,
      last: line.pointAt(line.length - 1),
      least: line.pointAt(line.least),
      most: line.pointAt(line.most),
    }));
  }
}

export type RunEdit = Partial<Pick<KeptRun, "name" | "tick">>;

export interface RunKeeper {
  /** Fetches its lines, if they are missing. Never fails. */
  load(run: KeptRun): Promise<void>;
  edit(run: KeptRun, edit: RunEdit): void;
  remove(runs: readonly KeptRun[]): void;
  showCode(run: KeptRun): void;
  restore(run: KeptRun): void;
}

export class RunList {
  /** Oldest first. */
  all: KeptRun[] = [];
  keeper: RunKeeper | undefined;
  /** Counts the changes to the list and its runs, other than new points. */
  readonly revision = signal(0);

  create(): KeptRun {
    const run = new KeptRun(Math.max(0, ...this.all.map(({ number }) => number)) + 1);
    const unstored = this.all.filter(({ isStored, tick, name }) => !(isStored || tick || name));
    const excess = unstored.slice(0, 1 - MAX_UNSTORED);
    this.all.push(run);
    if (excess.length > 0) this.remove(excess);
    return run;
  }

  edit(run: KeptRun, edit: RunEdit): void {
    Object.assign(run, edit);
    this.keeper?.edit(run, edit);
    this.announce();
  }

  remove(runs: readonly KeptRun[]): void {
    this.all = this.all.filter((run) => !runs.includes(run));
    this.keeper?.remove(runs);
    this.announce();
  }

  announce(): void {
    this.revision.value = this.revision.peek() + 1;
  }
}
