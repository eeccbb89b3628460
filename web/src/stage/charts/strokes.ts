// Which lines a chart draws, and how they are told apart: the present lines by colour, and each ticked run by a
// colour of its own, with a dash for each further name.

import { labelsOf } from "../runs/differences.ts";
import type { KeptRun } from "../runs/list.ts";
import { keyOf, type Line, titleOf } from "./line.ts";
import type { Chart, ChartSet } from "./model.ts";

const COLORS = 8;
const DASHES = [[], [5, 3], [1.5, 3], [8, 3, 2, 3]];

/** A ticked run. A colour is the name of a CSS variable. */
export interface Overlay {
  run: KeptRun;
  label: string;
  color: string;
}

export interface Stroke {
  line: Line;
  color: string;
  dash?: number[] | undefined;
  /** For a line that is not a present one, what it is: a ticked run, or the present one before a restart. */
  label?: string;
}

const colorAt = (index: number) => `--series-${(index % COLORS) + 1}`;

/** The ticked runs, and the present one's label among them. */
export function overlaysOf(charts: ChartSet): { overlays: Overlay[]; label: string | undefined } {
  const { ticked, present, runs } = charts;
  const labels = labelsOf(present ? [...ticked, present] : ticked, ticked.length > 0 ? runs.all : []);
  const taken = Math.min(Math.max(0, ...charts.shown.peek().map((each) => charts.linesIn(each).length)), 4);
  const overlays = ticked.toReversed().map((run, index) => ({
    run,
    label: labels.get(run) ?? "",
    color: colorAt(taken + (index % (COLORS - taken))),
  }));
  return { overlays, label: present && labels.get(present) };
}

/** In the legend's order, the present lines first. */
export function strokesOf(charts: ChartSet, chart: Chart, overlays: readonly Overlay[]): Stroke[] {
  const isHere = ({ name }: Line) => titleOf(name) === chart.title;
  const present = charts.linesIn(chart);
  const keys = present.map(keyOf);
  const restarted = charts.restarted.filter((line) => keys.includes(keyOf(line)));
  return [
    ...present.map((line, index) => ({ line, color: colorAt(index) })),
    ...restarted.map((line) => ({
      line,
      color: colorAt(keys.indexOf(keyOf(line))),
      label: `Pass ${line.restart + 1}`,
    })),
    ...overlays.flatMap(({ run, label, color }) =>
      run.latestLines
        .filter((line) => isHere(line) && charts.lineOf(line)?.run !== run.number)
        .map((line, index) => ({ line, color, label, dash: DASHES[index % DASHES.length] })),
    ),
  ];
}
