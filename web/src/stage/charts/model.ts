// Every logged value, by chart and line. A line ends when its run does, or when its step goes back.

import { signal } from "@preact/signals";
import type { Scalars, Series } from "../../protocol/stage.ts";

const MAX_SERIES = 200;
const MAX_EARLIER_LINES = 5;
const MAX_POINTS = 5_000_000;

export class Line {
  /** Both have room to spare. Steps never fall. */
  steps = new Float64Array(64);
  values = new Float64Array(64);
  length = 0;
  isCurrent = true;
  notFinite = 0;
  firstNotFinite = 0;
  notPositive = 0;

  constructor(
    readonly name: string,
    readonly source: string,
    readonly run: number,
    /** How often this series had gone back in its run before this line. */
    readonly restart: number,
  ) {}

  get lastStep(): number {
    return this.steps[this.length - 1] ?? Number.NEGATIVE_INFINITY;
  }

  add(step: number, value: number): void {
    if (this.length === this.steps.length) {
      this.steps = doubled(this.steps);
      this.values = doubled(this.values);
    }
    this.steps[this.length] = step;
    this.values[this.length++] = value;
    if (!Number.isFinite(value) && this.notFinite++ === 0) this.firstNotFinite = step;
    if (value <= 0 && Number.isFinite(value)) this.notPositive += 1;
  }
}

export function doubled(numbers: Float64Array): Float64Array<ArrayBuffer> {
  const larger = new Float64Array(2 * numbers.length);
  larger.set(numbers);
  return larger;
}

export class Chart {
  /** Oldest first. */
  lines: Line[] = [];
  isLog = false;
  /** The steps in view, if not all. */
  zoom: [number, number] | undefined;

  constructor(readonly title: string) {}
}

export class ChartSet {
  /** Those that this run has logged to, in the order in which it did. */
  readonly shown = signal<readonly Chart[]>([]);
  /** Counts the batches received, since lines grow in place. */
  readonly revision = signal(0);
  smoothing = 0;
  showsEarlier = true;
  private readonly charts = new Map<string, Chart>();
  private readonly current = new Map<string, Line>();
  private run = 1;
  private points = 0;
  private hasWarned = false;

  constructor(private readonly warn: (text: string) => void) {}

  receive({ series }: Scalars): void {
    for (const each of series) this.add(each);
    this.revision.value = this.revision.peek() + 1;
  }

  /** This run's lines become earlier ones. Charts that it had nothing for are dropped. */
  reset(): void {
    if (this.shown.value.length === 0) return;
    for (const line of this.current.values()) line.isCurrent = false;
    for (const chart of this.charts.values()) {
      chart.zoom = undefined;
      if (this.shown.value.includes(chart)) continue;
      this.drop(chart, chart.lines);
      this.charts.delete(chart.title);
    }
    this.current.clear();
    this.shown.value = [];
    this.run += 1;
    this.hasWarned = false;
  }

  clear(): void {
    this.reset();
    this.charts.clear();
    this.points = 0;
    this.run = 1;
  }

  private add({ name, source, points }: Series): void {
    const key = JSON.stringify([name, source]);
    let line = this.current.get(key);
    if (!line && this.current.size >= MAX_SERIES) {
      this.refuse(`The charts hold ${MAX_SERIES} names, so "${name}" and later new ones are left out.`);
    } else if (!this.makeRoom(points.length / 2)) {
      this.refuse(`The charts hold ${MAX_POINTS.toLocaleString("en")} points, so later ones are left out.`);
    } else {
      for (let at = 0; at < points.length; at += 2) {
        const step = points[at] ?? 0;
        if (!line || step < line.lastStep) {
          if (line) line.isCurrent = false;
          line = this.begin(new Line(name, source, this.run, line ? line.restart + 1 : 0));
          this.current.set(key, line);
        }
        line.add(step, points[at + 1] ?? 0);
        this.points += 1;
      }
    }
  }

  private begin(line: Line): Line {
    const title = line.name.slice(0, Math.max(line.name.lastIndexOf("/"), 0)) || line.name;
    const chart = this.charts.get(title) ?? new Chart(title);
    this.charts.set(title, chart);
    if (!this.shown.value.includes(chart)) this.shown.value = [...this.shown.value, chart];
    const earlier = chart.lines.filter(({ isCurrent }) => !isCurrent);
    const namesakes = earlier.filter(({ name }) => name === line.name);
    this.drop(chart, [...namesakes.slice(0, -MAX_EARLIER_LINES), ...earlier.slice(0, -MAX_SERIES)]);
    chart.lines.push(line);
    return line;
  }

  /** Earlier lines give way, oldest first. */
  private makeRoom(count: number): boolean {
    for (const chart of this.charts.values()) {
      if (this.points + count <= MAX_POINTS) break;
      for (const line of chart.lines) {
        if (!line.isCurrent && this.points + count > MAX_POINTS) this.drop(chart, [line]);
      }
    }
    return this.points + count <= MAX_POINTS;
  }

  private drop(chart: Chart, lines: Line[]): void {
    for (const line of new Set(lines)) this.points -= line.length;
    chart.lines = chart.lines.filter((line) => !lines.includes(line));
  }

  private refuse(text: string): void {
    if (!this.hasWarned) this.warn(text);
    this.hasWarned = true;
  }
}
