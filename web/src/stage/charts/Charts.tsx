import { useCallback, useLayoutEffect, useRef, useState } from "preact/hooks";
import { saveFile } from "../../lib/download.ts";
import { IconButton } from "../../ui/IconButton.tsx";
import { lazy } from "../../ui/lazy.tsx";
import { theme } from "../../ui/theme.ts";
import { Chip } from "../Chip.tsx";
import { ChartCard } from "./ChartCard.tsx";
import type { ChartSet } from "./model.ts";
import { overlaysOf } from "./strokes.ts";
import "./charts.css";

const LEAST_PAUSE_MS = 100;
/** Drawing pauses for this many times as long as it took, so that it cannot crowd the page out. */
const PAUSE_PER_COST = 10;
const SMOOTHINGS = [0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999];

const loadTable = async () => (await import("../runs/RunTable.tsx")).default;
const RunTable = lazy(loadTable, () => <p class="stage-waiting">The table could not be fetched.</p>);

export default function Charts({ charts }: { charts: ChartSet }) {
  const [version, setVersion] = useState(0);
  const redraw = useCallback(() => setVersion((count) => count + 1), []);
  useRedrawing(charts, redraw);
  const body = useRef<HTMLDivElement>(null);
  const smoothingAt = SMOOTHINGS.indexOf(charts.smoothing);
  const { runs } = charts;
  const { overlays, label } = overlaysOf(charts);
  const hasTable = runs.all.length > (runs.keeper ? 0 : 1);
  const showsTable = hasTable && charts.showsTable.value;

  function smooth(smoothing: number): void {
    charts.smoothing = smoothing;
    redraw();
  }

  /** In a low panel it lies below the charts, out of sight. */
  async function toggleTable(): Promise<void> {
    charts.showsTable.value = !showsTable;
    if (showsTable) return;
    await loadTable();
    requestAnimationFrame(() => body.current?.scrollTo({ top: body.current.scrollHeight }));
  }

  return (
    <>
      <div class="stage-tools">
        <label class="chart-smoothing">
          Smoothing
          <input
            type="range"
            min={0}
            max={SMOOTHINGS.length - 1}
            value={smoothingAt}
            aria-valuetext={String(charts.smoothing)}
            title={String(charts.smoothing)}
            style={{ "--filled": `${(100 * smoothingAt) / (SMOOTHINGS.length - 1)}%` }}
            onInput={(event) => smooth(SMOOTHINGS[event.currentTarget.valueAsNumber] ?? 0)}
          />
        </label>
        {hasTable && (
          <Chip
            aria-pressed={showsTable}
            title={label ? `The present one is ${label}` : "Compare the runs"}
            onClick={toggleTable}
          >
            Runs <span class="chart-count">{runs.all.length}</span>
          </Chip>
        )}
        <IconButton
          icon="download"
          label="Download the charts as CSV"
          onClick={async () => saveFile("charts.csv", await (await import("./csv.ts")).csvOf(charts))}
        />
      </div>
      <div class="stage-body charts-body" ref={body}>
        <div class="charts" data-count={charts.shown.value.length}>
          {charts.shown.value.map((chart) => (
            <ChartCard key={chart} {...{ charts, chart, overlays, version, redraw }} />
          ))}
        </div>
        {showsTable && <RunTable charts={charts} overlays={overlays} />}
      </div>
    </>
  );
}

function useRedrawing(charts: ChartSet, redraw: () => void): void {
  const started = performance.now();
  const cost = useRef(0);
  // uPlot draws in a microtask of its own, which comes before this one.
  useLayoutEffect(() =>
    queueMicrotask(() => {
      cost.current = performance.now() - started;
    }),
  );
  useLayoutEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const unsubscribe = charts.revision.subscribe(() => {
      timer ??= setTimeout(
        () => {
          timer = undefined;
          redraw();
        },
        Math.min(Math.max(LEAST_PAUSE_MS, PAUSE_PER_COST * cost.current), 1000),
      );
    });
    return () => {
      unsubscribe();
      clearTimeout(timer);
    };
  }, [charts, redraw]);
  useLayoutEffect(redraw, [theme.value, charts.runs.revision.value]);
}

/** Charts outside the stage, as in a dialog. */
export function ChartPane({ charts, height }: { charts: ChartSet; height: number }) {
  return (
    <div class="pane canvas-pane" style={{ height: `${height}px` }}>
      <div class="stage-panels">
        <div class="stage-panel">
          <Charts charts={charts} />
        </div>
      </div>
    </div>
  );
}
