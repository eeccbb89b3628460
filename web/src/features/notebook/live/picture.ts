// Draws a cell's stage as a PNG, and says it in words, for whatever reads the notebook with no Python behind it.

import { brief } from "../../../lib/format.ts";
import type { Control } from "../../../protocol/stage.ts";
import type { Chart, ChartSet } from "../../../stage/charts/model.ts";
import { Plot } from "../../../stage/charts/plot.ts";
import { strokesOf } from "../../../stage/charts/strokes.ts";
import type { Stage } from "../../../stage/stage.ts";

const WIDTH = 720;
const MARGIN = 12;
const INNER = WIDTH - 2 * MARGIN;
const LINE = 22;
const PLOT_HEIGHT = 170;
const MAX_CANVAS_HEIGHT = 720;
const MAX_CHARTS = 12;
const MAX_DENSITY = 2;
const FONT = "13px system-ui, sans-serif";

export interface Picture {
  /** In base64. There is none of an inspection alone. */
  png?: string;
  /** In CSS pixels. */
  width: number;
  text: string;
}

interface Word {
  text: string;
  /** The name of a CSS variable. */
  color: string;
}

/** A band of the picture. */
interface Row {
  height: number;
  draw(context: CanvasRenderingContext2D): void;
}

/** A canvas that `hasToken` is left out, since nothing could find the token in the saved notebook. */
export async function pictureOf(
  stage: Stage,
  controls: readonly Control[],
  hasToken: boolean,
): Promise<Picture> {
  const starts = controls
    .filter((control) => control.wakes && control.value !== control.default)
    .map((control) => settingOf({ ...control, value: control.default }));
  const settings = controls.map(settingOf);
  if (starts.length > 0) settings.push(`(The code starts with ${starts.join(", ")}.)`);
  const { width, height } = stage.painter;
  const text = [
    ...settings,
    ...(stage.hasDrawing.peek()
      ? [`A drawing, ${width} by ${height}${hasToken ? ", left out for showing a token" : ""}`]
      : []),
    ...stage.charts.lines.map(
      (line) => `${line.name}: ${brief(line.values[line.length - 1] ?? 0)} at step ${line.lastStep}`,
    ),
    ...Array.from(stage.inspections.byName.peek().keys(), (name) => `${name}: run the cell to inspect it`),
  ].join("\n");

  const canvas = document.createElement("canvas");
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  context.font = FONT;
  const rows = [
    ...wrapped(
      context,
      settings.map((setting) => ({ text: setting, color: "--text-soft" })),
      INNER,
    ),
    ...(stage.hasDrawing.peek() && !hasToken ? [drawingRow(stage)] : []),
    ...(await chartRows(context, stage.charts)),
  ];
  if (rows.length === 0) return { width: WIDTH, text };

  const density = Math.min(Math.max(devicePixelRatio, 1), MAX_DENSITY);
  canvas.width = WIDTH * density;
  canvas.height = rows.reduce((sum, row) => sum + row.height, 2 * MARGIN) * density;
  context.fillStyle = colorOf("--surface");
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.scale(density, density);
  context.translate(MARGIN, MARGIN);
  context.font = FONT;
  for (const row of rows) {
    row.draw(context);
    context.translate(0, row.height);
  }
  return { png: canvas.toDataURL("image/png").split(",")[1] ?? "", width: WIDTH, text };
}

function settingOf({ kind, label, text = label, value }: Control): string {
  if (kind === "action") return `[${text}]`;
  const shown =
    typeof value === "number" ? brief(value, 6) : kind === "checkbox" ? (value ? "on" : "off") : value;
  return text ? `${text} = ${shown}` : `${shown}`;
}

function colorOf(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/** Words side by side, in as many lines as they need. */
function wrapped(measure: CanvasRenderingContext2D, words: readonly Word[], room: number, left = 0): Row[] {
  const lines: (Word & { x: number })[][] = [];
  let x = Number.POSITIVE_INFINITY;
  for (const word of words) {
    const { width } = measure.measureText(word.text);
    if (x + width > room) [x] = [0, lines.push([])];
    lines.at(-1)?.push({ ...word, x });
    x += width + 2 * MARGIN;
  }
  return lines.map((line) => ({
    height: LINE,
    draw(context) {
      for (const word of line) {
        context.fillStyle = colorOf(word.color);
        context.fillText(word.text, left + word.x, 15, room);
      }
    },
  }));
}

function drawingRow({ painter }: Stage): Row {
  const scale = Math.min(1, INNER / painter.width, MAX_CANVAS_HEIGHT / painter.height);
  const [width, height] = [painter.width * scale, Math.ceil(painter.height * scale)];
  return {
    height: height + MARGIN / 2,
    draw(context) {
      context.fillStyle = colorOf("--stage");
      context.fillRect(0, 0, INNER, height);
      context.imageSmoothingQuality = "high";
      context.drawImage(painter.canvas, Math.round((INNER - width) / 2), 0, width, height);
    },
  };
}

async function chartRows(measure: CanvasRenderingContext2D, set: ChartSet): Promise<Row[]> {
  const charts = set.shown.peek().slice(0, MAX_CHARTS);
  const columns = Math.min(charts.length, 2);
  const width = INNER / columns;
  const plots = await Promise.all(charts.map((chart) => plotOf(set, chart, width)));
  const rows: Row[] = [];
  for (let first = 0; first < charts.length; first += columns) {
    const legends = charts
      .slice(first, first + columns)
      .map((chart, column) => wrapped(measure, legendOf(set, chart), width - MARGIN, column * width));
    for (let line = 0; legends.some((legend) => legend[line]); line++)
      rows.push({ height: LINE, draw: (context) => legends.map((legend) => legend[line]?.draw(context)) });
    rows.push({
      height: PLOT_HEIGHT,
      draw(context) {
        for (const [column, plot] of plots.slice(first, first + columns).entries())
          if (plot) context.drawImage(plot, column * width, 0, width, PLOT_HEIGHT);
      },
    });
  }
  return rows;
}

function legendOf(set: ChartSet, chart: Chart): Word[] {
  const lines = strokesOf(set, chart, [])
    .filter(({ label }) => !label)
    .map(({ line, color }) => ({
      text: `━ ${line.name.slice(chart.title.length + 1)} ${brief(line.values[line.length - 1] ?? 0)}`,
      color,
    }));
  return [{ text: chart.title, color: "--text" }, ...lines];
}

/**
 * A plot takes its size and colours from its place in the page, so it gets one for a moment, out of sight.
 * Other runs are left out, since the picture goes wherever the notebook does.
 */
async function plotOf(set: ChartSet, chart: Chart, width: number): Promise<HTMLCanvasElement | null> {
  const holder = document.body.appendChild(document.createElement("div"));
  holder.style.cssText = `position: fixed; top: 0; width: ${width}px; height: ${PLOT_HEIGHT}px; visibility: hidden`;
  const plot = new Plot(holder);
  plot.draw(chart, strokesOf(set, chart, []), set.smoothing);
  await Promise.resolve(); // uPlot draws in a microtask
  const canvas = holder.querySelector("canvas");
  plot.dispose();
  holder.remove();
  return canvas;
}
