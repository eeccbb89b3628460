// One chart's uPlot. It is given a few points for each column of pixels, however many were logged.

import uPlot from "uplot";
import { type Axis, axisOf, tickText } from "./axis.ts";
import type { Line } from "./line.ts";
import type { Chart } from "./model.ts";
import { type Fault, type Samples, sample, smoothed } from "./sampling.ts";
import type { Stroke } from "./strokes.ts";
import "uplot/dist/uPlot.min.css";

const FONT = "11px system-ui, sans-serif";
const PIXELS_PER_TICK = 32;
const MAX_TICKS = 7;
/** A line with no more points than this in view shows each. */
const FEW_POINTS = 24;
/** A run that goes the first many times as far from zero as the foremost is cut off at the second many. */
const [DIVERGED, HEADROOM] = [100, 2];
const WHOLE_STEPS = Array.from({ length: 19 }, (_, power) =>
  [1, 2, 5].map((times) => times * 10 ** power),
).flat();

interface Trace extends Stroke {
  samples: Samples;
  faults: Fault[];
  alpha: number;
  width: number;
}

export function stepsOf(strokes: readonly Stroke[]): [number, number] {
  if (strokes.length === 0) return [0, 1];
  const from = Math.min(...strokes.map(({ line }) => line.steps[0] ?? 0));
  const to = Math.max(...strokes.map(({ line }) => line.lastStep));
  const room = Math.max(1, Math.abs(from) * 1e-9);
  return to - from >= room ? [from, to] : [from - room, to + room];
}

/** The usual distance between its steps. */
function strideOf({ steps, lastStep, length }: Line): number {
  return length > 1 ? Math.max((lastStep - (steps[0] ?? 0)) / (length - 1), 1) : Number.POSITIVE_INFINITY;
}

export class Plot {
  range: [number, number] = [0, 1];
  private plot: uPlot | undefined;
  private look = "";
  private marker: number | undefined;
  private traces: Trace[] = [];
  private axis: Axis = axisOf(0, 1, false, 1);

  constructor(private readonly holder: HTMLElement) {}

  /** The step under a pointer. */
  stepAt(clientX: number): number {
    const box = (this.plot?.over ?? this.holder).getBoundingClientRect();
    const share = Math.min(Math.max((clientX - box.left) / box.width, 0), 1);
    return this.range[0] + share * (this.range[1] - this.range[0]);
  }

  /** Shades the steps between two, or nothing if they are equal. */
  select(one: number, other: number): void {
    if (!this.plot) return;
    const [left, right] = [
      this.plot.valToPos(Math.min(one, other), "x"),
      this.plot.valToPos(Math.max(one, other), "x"),
    ];
    this.plot.setSelect({ left, width: right - left, top: 0, height: this.plot.over.clientHeight }, false);
  }

  draw(chart: Chart, strokes: readonly Stroke[], smoothing: number, marker?: number): void {
    this.marker = marker;
    const { clientWidth: width, clientHeight: height } = this.holder;
    if (width === 0 || height === 0) return;
    if (strokes.length === 0) {
      this.dispose(); // a kept run's lines are on their way, and uPlot needs one
      return;
    }
    this.range = chart.zoom ?? stepsOf(strokes);
    const least = Math.min(...strokes.map(({ line }) => strideOf(line)));
    this.traces = strokes.toReversed().flatMap((stroke) => {
      // So that all lines are smoothed over about as many steps, and a sparse one does not lag far behind.
      const sparseness = 2 ** Math.round(Math.log2(strideOf(stroke.line) / least) || 0);
      return this.tracesOf(stroke, chart.isLog, smoothing ** sparseness, width);
    });
    this.axis = axisOf(
      ...this.extent(chart.isLog),
      chart.isLog,
      Math.min(Math.max(2, Math.floor((height - 30) / PIXELS_PER_TICK)), MAX_TICKS),
    );
    // What lies far outside still points the right way, but must not overflow the canvas's coordinates.
    const place = (value: number | null) =>
      value === null ? null : Math.min(Math.max(this.axis.place(value), -1e4), 1e4);
    const data = [
      null,
      ...this.traces.map(({ samples: [steps, values] }) => [steps, values.map(place)]),
    ] as unknown as uPlot.AlignedData;

    const look = JSON.stringify([
      document.documentElement.dataset.theme,
      this.traces.map((each) => [each.color, each.alpha, each.width, each.dash]),
    ]);
    if (this.plot && look === this.look) {
      if (this.plot.width !== width || this.plot.height !== height) this.plot.setSize({ width, height });
      this.plot.setData(data);
      return;
    }
    this.dispose();
    this.look = look;
    this.plot = new uPlot(this.options(width, height), data, this.holder);
  }

  dispose(): void {
    this.plot?.destroy();
    this.plot = undefined;
  }

  private tracesOf(stroke: Stroke, isLog: boolean, smoothing: number, columns: number): Trace[] {
    const { line } = stroke;
    const trace = (values: Float64Array, alpha: number, width: number) => ({
      ...stroke,
      ...sample(line, values, this.range, columns, isLog ? 0 : Number.NEGATIVE_INFINITY),
      alpha,
      width,
    });
    const values = smoothing > 0 ? smoothed(line, smoothing) : line.values;
    if (stroke.label) return [line.isLatest ? trace(values, 0.85, 1.25) : trace(values, 0.3, 1)];
    return smoothing > 0 ? [trace(line.values, 0.18, 1), trace(values, 1, 1.5)] : [trace(values, 1, 1.5)];
  }

  /** A run that has diverged must not flatten the foremost one, but its start stays in view. */
  private extent(isLog: boolean): [number, number] {
    const [least, most] = this.extentOf(this.traces);
    const [low, high] = this.extentOf(this.traces.filter(({ label }) => label === this.traces.at(-1)?.label));
    const starts = this.traces.map(({ samples }) => Math.abs(samples[1][0] ?? 0));
    const size = Math.max(-low, high, ...starts);
    if (isLog || !(size > 0)) return [least, most];
    const within = (value: number) => (value > DIVERGED * size ? HEADROOM * size : value);
    return [-within(-least), within(most)];
  }

  /** Of the values in view, or failing that of those just outside. */
  private extentOf(traces: readonly Trace[]): [number, number] {
    const [from, to] = this.range;
    const extent: [number, number] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
    for (const isStrict of [true, false]) {
      if (extent[0] < extent[1]) break;
      for (const [steps, values] of traces.map(({ samples }) => samples)) {
        values.forEach((value, at) => {
          const step = steps[at] ?? 0;
          if (value === null || (isStrict && (step < from || step > to))) return;
          extent[0] = Math.min(extent[0], value);
          extent[1] = Math.max(extent[1], value);
        });
      }
    }
    return extent;
  }

  private options(width: number, height: number): uPlot.Options {
    const style = getComputedStyle(this.holder);
    const color = (name: string) => style.getPropertyValue(name);
    const axis = { font: FONT, stroke: color("--text-faint"), ticks: { show: false }, gap: 4 };
    const facets = [
      { scale: "x", auto: false },
      { scale: "y", auto: false },
    ];
    return {
      mode: 2,
      width,
      height,
      pxAlign: false,
      padding: [6, 14, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        dataIdx: () => null,
        drag: { x: false, y: false },
        bind: { mousedown: () => null, dblclick: () => null },
      },
      scales: { x: { time: false, range: () => this.range }, y: { range: () => [0, 1] } },
      axes: [
        {
          ...axis,
          size: 22,
          space: 64,
          incrs: WHOLE_STEPS,
          grid: { show: false },
          values: (_, steps) => steps.map((step) => tickText(step, 15)),
        },
        {
          ...axis,
          grid: { stroke: color("--border"), width: 1 },
          size: () => 12 + 6.5 * Math.max(4, ...this.axis.ticks.map(({ text }) => text.length)),
          splits: () => this.axis.ticks.map(({ place }) => place),
          values: () => this.axis.ticks.map(({ text }) => text),
        },
      ],
      series: [
        {},
        ...this.traces.map(({ color: name, alpha, width, dash = [] }) => ({
          dash: dash.map((length) => length * uPlot.pxRatio),
          facets,
          stroke: color(name),
          alpha,
          width,
          paths: uPlot.paths.linear?.(),
        })),
      ],
      hooks: { draw: [(plot) => this.mark(plot, color)] },
    };
  }

  /** A dot for each point that a line would not show, and a sign at the edge for NaN or an infinity. */
  private mark(plot: uPlot, color: (name: string) => string): void {
    const { ctx, bbox } = plot;
    const unit = uPlot.pxRatio;
    const isInView = (step: number) => step >= this.range[0] && step <= this.range[1];
    ctx.save();
    ctx.font = `${10 * unit}px system-ui, sans-serif`;
    ctx.textAlign = "center";
    ctx.textBaseline = "middle";
    if (this.marker !== undefined && isInView(this.marker)) {
      // Dashed and in no line's colour, since a loss that blows up is upright too.
      const left = plot.valToPos(this.marker, "x", true) - unit;
      ctx.fillStyle = color("--text");
      for (let down = 0; down < bbox.height; down += 7 * unit)
        ctx.fillRect(left, bbox.top + down, 2 * unit, 4 * unit);
    }
    for (const {
      samples: [steps, values],
      faults,
      alpha,
      line,
      label,
      color: name,
    } of this.traces) {
      ctx.globalAlpha = alpha;
      ctx.fillStyle = color(name);
      values.forEach((value, at) => {
        const step = steps[at] ?? 0;
        const isAlone = (values[at - 1] ?? null) === null && (values[at + 1] ?? null) === null;
        if (value === null || !isInView(step) || !(isAlone || (line.isLatest && steps.length <= FEW_POINTS)))
          return;
        ctx.beginPath();
        ctx.arc(
          plot.valToPos(step, "x", true),
          plot.valToPos(this.axis.place(value), "y", true),
          2.25 * unit,
          0,
          2 * Math.PI,
        );
        ctx.fill();
      });
      if (!label) ctx.fillStyle = color("--danger");
      let taken = Number.NEGATIVE_INFINITY;
      for (const { step, value } of faults) {
        const x = plot.valToPos(step, "x", true);
        if (!isInView(step) || x - taken < 9 * unit) continue;
        taken = x;
        ctx.fillText(
          value > 0 ? "▲" : value < 0 ? "▼" : "✕",
          x,
          value < 0 ? bbox.top + bbox.height - 4 * unit : bbox.top + 2 * unit,
        );
      }
    }
    ctx.restore();
  }
}
