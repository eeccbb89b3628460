import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { counted } from "../../lib/format.ts";
import { Chip } from "../Chip.tsx";
import { Legend, RunLegend } from "./Legend.tsx";
import { type Line, titleOf } from "./line.ts";
import type { Chart, ChartSet } from "./model.ts";
import { Plot, stepsOf } from "./plot.ts";
import { type Overlay, strokesOf } from "./strokes.ts";

const LEAST_DRAG_PIXELS = 8;
const LEAST_ZOOMED_STEPS = 2;

interface Props {
  charts: ChartSet;
  chart: Chart;
  overlays: readonly Overlay[];
  /** Changes when the plot should be drawn again. */
  version: number;
  redraw: () => void;
}

export function ChartCard({ charts, chart, overlays, version, redraw }: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<Plot>(null);
  const pressed = useRef<{ x: number; step: number }>(null);
  const [pointedAt, setPointedAt] = useState<number>();
  const [isInView, setInView] = useState(false);
  const strokes = strokesOf(charts, chart, overlays);
  const marker = markerOf(charts, chart);

  useLayoutEffect(() => {
    if (!holder.current) return;
    plot.current = new Plot(holder.current);
    const watchers = [
      new ResizeObserver(redraw),
      new IntersectionObserver((seen) => setInView(seen.at(-1)?.isIntersecting ?? true)),
    ];
    for (const watcher of watchers) watcher.observe(holder.current);
    return () => {
      for (const watcher of watchers) watcher.disconnect();
      plot.current?.dispose();
    };
  }, []);
  useLayoutEffect(() => {
    if (isInView) plot.current?.draw(chart, strokes, charts.smoothing, marker);
  }, [version, isInView, marker]);

  function zoomTo(from: number, to: number): void {
    const [first, last] = stepsOf(strokes);
    const span = Math.max(to - from, LEAST_ZOOMED_STEPS, Math.abs(to) * 1e-9);
    const start = Math.max(Math.min((from + to - span) / 2, last - span), first);
    chart.zoom = span < last - first ? [start, start + span] : undefined;
    redraw();
  }

  function zoomOut(): void {
    chart.zoom = undefined;
    redraw();
  }

  function onKey(event: KeyboardEvent): void {
    const [from, to] = chart.zoom ?? stepsOf(strokes);
    const quarter = (to - from) / 4;
    const moves: Record<string, [number, number]> = {
      "+": [1, -1],
      "=": [1, -1],
      "-": [-2, 2],
      ArrowLeft: [-1, -1],
      ArrowRight: [1, 1],
    };
    const move = moves[event.key];
    if (event.ctrlKey || event.metaKey || !(move || event.key === "0")) return;
    event.preventDefault();
    if (move) zoomTo(from + move[0] * quarter, to + move[1] * quarter);
    else zoomOut();
  }

  const stepAt = (event: PointerEvent) => plot.current?.stepAt(event.clientX) ?? 0;

  function onMove(event: PointerEvent): void {
    setPointedAt(stepAt(event));
    if (pressed.current) plot.current?.select(pressed.current.step, stepAt(event));
  }

  function onRelease(event: PointerEvent): void {
    const start = pressed.current;
    pressed.current = null;
    plot.current?.select(0, 0);
    if (!start || event.type === "pointercancel" || Math.abs(event.clientX - start.x) < LEAST_DRAG_PIXELS)
      return;
    zoomTo(Math.min(start.step, stepAt(event)), Math.max(start.step, stepAt(event)));
  }

  const present = strokes.filter(({ label }) => !label);
  const others = strokes.filter(({ label }) => label);
  return (
    <figure class="chart" data-testid="chart">
      <figcaption>
        <strong class="clipped" title={chart.title}>
          {chart.title}
        </strong>
        <Legend title={chart.title} strokes={present} pointedAt={pointedAt} />
        {chart.zoom && (
          <Chip aria-pressed="true" title="Show every step" onClick={zoomOut}>
            {Math.ceil(chart.zoom[0])} to {Math.floor(chart.zoom[1])} ✕
          </Chip>
        )}
        <Chip
          aria-pressed={chart.isLog}
          aria-label={`Log scale for ${chart.title}`}
          onClick={() => {
            chart.isLog = !chart.isLog;
            redraw();
          }}
        >
          log
        </Chip>
      </figcaption>
      <div
        class="chart-plot"
        ref={holder}
        role="application"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it zooms by keyboard
        tabIndex={0}
        aria-label={`Chart of ${chart.title}. Plus and minus zoom, the arrows move, and 0 shows all.`}
        onKeyDown={onKey}
        onDblClick={zoomOut}
        onPointerDown={(event) => {
          if (event.button !== 0) return;
          pressed.current = { x: event.clientX, step: stepAt(event) };
          event.currentTarget.setPointerCapture(event.pointerId);
          onMove(event);
        }}
        onPointerMove={onMove}
        onPointerUp={onRelease}
        onPointerCancel={onRelease}
        onPointerLeave={() => setPointedAt(undefined)}
      />
      {others.length > 0 && <RunLegend title={chart.title} strokes={others} pointedAt={pointedAt} />}
      {present
        .flatMap(({ line }) => cautionsOf(chart, line))
        .map((caution) => (
          <p key={caution} class="chart-caution">
            {caution}
          </p>
        ))}
    </figure>
  );
}

function markerOf(charts: ChartSet, { title }: Chart): number | undefined {
  const steps = (charts.marks.value ?? []).flatMap((cut) => {
    const [line, index = 0] = (titleOf(cut.name) === title && charts.find(cut)) || [];
    return line && line === charts.lineOf(cut) ? line.pointAt(index)[0] : [];
  });
  return steps.length > 0 ? Math.max(...steps) : undefined;
}

function cautionsOf(chart: Chart, { name, notFinite, firstNotFinite, notPositive }: Line): string[] {
  const values = (count: number) => counted(count, "value");
  return [
    notFinite > 0 && `${name}: ${values(notFinite)} NaN or infinite, first at step ${firstNotFinite}`,
    chart.isLog && notPositive > 0 && `${name}: the log scale leaves out ${values(notPositive)} of 0 or less`,
  ].filter((caution) => caution !== false);
}
