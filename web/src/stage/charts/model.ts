// What the charts show: the latest line of each name, and the runs that are laid over those. Each line belongs to
// a run. It stays in view when the next run of the same Python begins, until that one logs under its name.

import { signal } from "@preact/signals";
import type { Cut } from "../../protocol/history.ts";
import type { Scalars, Series } from "../../protocol/stage.ts";
import { type KeptRun, MAX_TICKED, RunList } from "../runs/list.ts";
import { keyOf, Line, titleOf } from "./line.ts";

const MAX_SERIES = 200;
const MAX_RESTARTS = 5;
const MAX_POINTS = 5_000_000;

export class Chart {
  isLog = false;
  /** The steps in view, if not all. */
  zoom: [number, number] | undefined;

  constructor(readonly title: string) {}
}

export class ChartSet {
  /** Those that have been logged to, in that order, and then those of the runs that the user has ticked. */
  readonly shown = signal<readonly Chart[]>([]);
  /** Counts the batches received, since lines grow in place. */
  readonly revision = signal(0);
  /** The places in the series at which the plots draw a marker. */
  marks = signal<readonly Cut[]>();
  readonly showsTable = signal(false);
  smoothing = 0;
  runs = new RunList();
  /** The run that takes what is logged. */
  present: KeptRun | undefined;
  /** Hears of all points that a run gets, those that it inherits too. */
  onLogged: (run: KeptRun, series: Series) => void = () => {};
  private former: KeptRun | undefined;
  private readonly charts = new Map<string, Chart>();
  /** The last few lines of each series, oldest first. */
  private readonly series = new Map<string, Line[]>();
  /** How many points a series had logged, where its lines are gone. Cuts go on counting those. */
  private skipped = new Map<string, number>();
  private hasBegun = false;
  private isBorrowed = false;
  private hasWarned = false;

  constructor(private readonly warn: (text: string) => void) {
    this.runs.revision.subscribe(() => this.followRuns());
  }

  get lines(): Line[] {
    return Array.from(this.series.values()).flatMap((lines) => lines.slice(-1));
  }

  /** The present run's lines from before their series restarted. */
  get restarted(): Line[] {
    return this.present?.lines?.filter(({ isLatest }) => !isLatest) ?? [];
  }

  /** The runs that are laid over the present one. Their lines are fetched if need be. */
  get ticked(): KeptRun[] {
    const { present, former, runs } = this;
    const others = runs.all.filter((run) => run !== present);
    const isPrevious = (run: KeptRun) => run.results.length > 0 && (!present || run.cell === present.cell);
    const previous = former && others.includes(former) ? former : others.findLast(isPrevious);
    const ticked = others.filter((run) => run.tick ?? run === previous).slice(-MAX_TICKED - 1);
    for (const run of ticked) void runs.keeper?.load(run);
    return ticked;
  }

  linesIn({ title }: Chart): Line[] {
    return this.lines.filter(({ name }) => titleOf(name) === title);
  }

  lineOf(series: Pick<Series, "name" | "source">): Line | undefined {
    return this.series.get(keyOf(series))?.at(-1);
  }

  /** The line that has the last point before a cut, and that point's index. */
  find(cut: Cut): [Line, number] | undefined {
    const line = this.series.get(keyOf(cut))?.findLast(({ start }) => start < cut.count);
    return line && [line, Math.min(cut.count - line.start, line.length) - 1];
  }

  receive({ series }: Pick<Scalars, "series">): void {
    if (series.length === 0) return;
    const run = this.present ?? this.begin(this.runs.create());
    let room = MAX_POINTS - (run.lines ?? []).reduce((sum, { length }) => sum + length, 0);
    for (const each of series) {
      if (!this.lineOf(each) && this.series.size >= MAX_SERIES) {
        this.refuse(
          `The charts hold ${MAX_SERIES} names, so "${each.name}" and later new ones are left out.`,
        );
      } else if (room < each.points.length / 2) {
        this.refuse(`The charts hold ${MAX_POINTS.toLocaleString("en")} points, so later ones are left out.`);
      } else {
        room -= each.points.length / 2;
        this.add(run, each);
      }
    }
    this.revision.value = this.revision.peek() + 1;
  }

  /** `run` takes what is logged from now on. With `cuts`, it has each series up to its cut, and no other. */
  begin(run: KeptRun, cuts?: readonly Cut[]): KeptRun {
    this.turnTo(run);
    if (cuts) {
      this.skipped = new Map(cuts.map((cut) => [keyOf(cut), cut.count]));
      for (const [key, lines] of [...this.series]) {
        const count = this.skipped.get(key) ?? 0;
        const kept = lines.filter(({ start }) => start < count);
        const last = kept.at(-1);
        this.series.set(key, kept);
        if (last) this.inherit(run, last, Math.min(count - last.start, last.length));
        else this.series.delete(key);
      }
    }
    this.runs.announce();
    return run;
  }

  /** For a notebook's cell, which shows those of the run's lines that it has logged to. */
  borrow(whole: ChartSet, names: readonly Pick<Series, "name" | "source">[]): void {
    this.runs = whole.runs;
    this.marks = whole.marks;
    this.isBorrowed = true;
    if (whole.present !== this.present) this.turnTo(whole.present);
    for (const each of names) {
      const line = whole.lineOf(each);
      if (line) this.series.set(keyOf(line), [line]);
    }
    this.arrange([]);
    this.revision.value = this.revision.peek() + 1;
  }

  /** Makes ready for another run of the same project. */
  reset(): void {
    this.turnTo(undefined);
    this.series.clear();
    this.skipped.clear();
    for (const chart of this.charts.values()) chart.zoom = undefined;
    if (!this.isBorrowed) this.marks.value = undefined;
    this.hasWarned = false;
    this.followRuns();
  }

  clear(): void {
    this.reset();
    this.charts.clear();
    this.former = undefined;
    this.hasBegun = false;
    this.runs.all = [];
    this.runs.announce();
  }

  private turnTo(run: KeptRun | undefined): void {
    this.former = this.present ?? this.former;
    this.present = run;
    this.hasBegun = true;
  }

  private add(run: KeptRun, series: Series): void {
    const { points } = series;
    let line = this.lineOf(series);
    // It goes on from an earlier run, or else it starts anew.
    if (line && line.run !== run.number) {
      line = (points[0] ?? 0) > line.lastStep ? this.inherit(run, line, line.length) : undefined;
    }
    for (let at = 0; at < points.length; at += 2) {
      const step = points[at] ?? 0;
      if (!line || step < line.lastStep) line = this.open(run, series, line);
      line.add(step, points[at + 1] ?? 0);
    }
    this.onLogged(run, series);
  }

  /** A copy of the line's first points takes its place. */
  private inherit(run: KeptRun, line: Line, count: number): Line {
    this.series.get(keyOf(line))?.pop();
    const copy = this.open(run, line, undefined);
    copy.start = line.start;
    for (let at = 0; at < count; at++) copy.add(...line.pointAt(at));
    this.onLogged(run, { name: line.name, source: line.source, points: copy.points() });
    return copy;
  }

  private open(run: KeptRun, { name, source }: Pick<Series, "name" | "source">, ended?: Line): Line {
    const line = new Line(name, source, run.number, ended ? ended.restart + 1 : 0);
    const key = keyOf(line);
    const earlier = this.series.get(key) ?? [];
    const last = earlier.at(-1);
    line.start = last ? last.start + last.length : (this.skipped.get(key) ?? 0);
    const dropped = earlier.slice(0, -MAX_RESTARTS);
    this.series.set(key, [...earlier.slice(-MAX_RESTARTS), line]);
    run.lines = [...(run.lines ?? []).filter((each) => !dropped.includes(each)), line];
    if (ended) ended.isLatest = false;
    else this.followRuns();
    return line;
  }

  private followRuns(): void {
    const { all } = this.runs;
    if (this.present && !all.includes(this.present)) this.present = undefined;
    for (const [key, lines] of this.series) {
      const last = lines.at(-1);
      if (!last || all.some(({ number }) => number === last.run)) continue;
      this.skipped.set(key, last.start + last.length);
      this.series.delete(key);
    }
    // Until something is run, the stage has the charts of the project's last run.
    const last = this.hasBegun ? undefined : all.findLast(({ results }) => results.length > 0);
    const others = this.isBorrowed ? [] : all.filter((run) => run.tick || run === last);
    this.arrange(others.flatMap(({ results }) => results));
  }

  private arrange(others: readonly { name: string }[]): void {
    const titles = new Set([...this.lines, ...others].map(({ name }) => titleOf(name)));
    const shown = Array.from(titles, (title) => this.charts.get(title) ?? new Chart(title)).slice(
      0,
      MAX_SERIES,
    );
    for (const chart of shown) this.charts.set(chart.title, chart);
    const before = this.shown.peek();
    if (shown.length !== before.length || shown.some((chart, at) => chart !== before[at]))
      this.shown.value = shown;
  }

  private refuse(text: string): void {
    if (!this.hasWarned) this.warn(text);
    this.hasWarned = true;
  }
}
