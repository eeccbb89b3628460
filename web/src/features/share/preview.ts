// The picture that chat apps show for a link: the canvas, or else the last figure, the first chart, or the code.
// Of a notebook, it is the last picture among its outputs, or else its first lines.

import { fromBase64 } from "../../lib/bytes.ts";
import { type NotebookCell, outputsOf } from "../../notebook/format.ts";
import { cellsOf } from "../../notebook/useCells.ts";
import { fileAt, type Project } from "../../projects/project.ts";
import { checkHasNoToken } from "../../projects/secrets.ts";
import { sourceOf } from "../../protocol/source.ts";
import type { Tape } from "../../replay/recorder.ts";
import { type Line, titleOf } from "../../stage/charts/line.ts";
import { sample } from "../../stage/charts/sampling.ts";
import type { Stage } from "../../stage/stage.ts";

const [WIDTH, HEIGHT, MARGIN] = [1200, 630, 60];
const MAX_BYTES = 2 ** 20;
const BACKGROUND = "#11141b";
const INK = "#dfe3ea";
const LINES = ["#ff8a4c", "#6cb0ff", "#5fd69b", "#c6a6ff"];
const [CODE_LINES, CODE_COLUMNS] = [13, 70];

type Context = OffscreenCanvasRenderingContext2D;

export async function previewOf(stage: Stage, project: Project, notebook?: string): Promise<Blob> {
  const cells = await cellsOf(fileAt(project, notebook ?? "")).catch(() => []);
  const figure = stage.figures.value.at(-1);
  const [line] = stage.charts.lines;
  const picture = stage.hasDrawing.value
    ? stage.painter.canvas
    : figure
      ? await createImageBitmap(new Blob([figure.png]))
      : await lastPictureOf(cells);

  // Noise does not compress, but at half the size even that fits.
  for (let scale = 1; ; scale /= 2) {
    const canvas = new OffscreenCanvas(WIDTH * scale, Math.round(HEIGHT * scale));
    const context = canvas.getContext("2d");
    if (!context) throw new Error("This browser cannot draw on a canvas.");
    context.scale(scale, scale);
    context.fillStyle = BACKGROUND;
    context.fillRect(0, 0, WIDTH, HEIGHT);
    context.fillStyle = INK;
    if (picture) drawPicture(context, picture);
    else if (line) drawChart(context, titleOf(line.name), stage.charts.lines);
    else drawCode(context, cells.length > 0 ? cells.map(sourceOf).join("\n\n") : codeOf(project));
    const png = await canvas.convertToBlob();
    if (png.size <= MAX_BYTES) return png;
  }
}

/** Throws if the preview could show this browser's token. */
export function checkPreview(stage: Stage, tape: Tape | undefined): void {
  tape?.canvasWatch.check();
  const figures = stage.figures.value.map(({ title }) => title);
  checkHasNoToken({ figures, charts: stage.charts.lines.map(({ name }) => name) });
}

function drawPicture(context: Context, picture: HTMLCanvasElement | ImageBitmap): void {
  const scale = Math.min(WIDTH / picture.width, HEIGHT / picture.height);
  const [width, height] = [scale * picture.width, scale * picture.height];
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, (WIDTH - width) / 2, (HEIGHT - height) / 2, width, height);
}

function drawChart(context: Context, title: string, lines: readonly Line[]): void {
  context.font = "600 36px system-ui, sans-serif";
  context.fillText(title, MARGIN, MARGIN + 12);
  const current = lines.filter(({ name }) => titleOf(name) === title).slice(0, LINES.length);
  const first = Math.min(...current.map(({ steps }) => steps[0] ?? 0));
  const last = Math.max(first + 1, ...current.map(({ lastStep }) => lastStep));
  const sampled = current.map((line) => sample(line, line.values, [first, last], 400, -Infinity).samples);
  const values = sampled.flatMap(([, each]) => each.filter((value) => value !== null));
  const [low, high] = [Math.min(...values), Math.max(...values)];
  context.lineWidth = 4;
  context.lineJoin = "round";
  sampled.forEach(([steps, heights], index) => {
    context.strokeStyle = LINES[index] ?? INK;
    context.beginPath();
    heights.forEach((value, at) => {
      if (value === null) return;
      const x = MARGIN + (((steps[at] ?? 0) - first) / (last - first)) * (WIDTH - 2 * MARGIN);
      context.lineTo(x, HEIGHT - MARGIN - ((value - low) / (high - low || 1)) * (HEIGHT - 3 * MARGIN));
    });
    context.stroke();
  });
}

async function lastPictureOf(cells: readonly NotebookCell[]): Promise<ImageBitmap | undefined> {
  const bundles = cells.flatMap(outputsOf).flatMap((output) => ("data" in output ? [output.data] : []));
  const last = bundles.map((data) => data["image/png"] ?? data["image/jpeg"]).findLast(Boolean);
  try {
    return last ? await createImageBitmap(new Blob([fromBase64(String(last))])) : undefined;
  } catch {
    return undefined;
  }
}

function codeOf(project: Project): string {
  const source = fileAt(project, project.entry)?.content;
  return typeof source === "string" && project.entry.endsWith(".py") ? source : project.entry;
}

function drawCode(context: Context, code: string): void {
  context.font = '28px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace';
  code.split("\n", CODE_LINES).forEach((line, index) => {
    context.fillText(line.slice(0, CODE_COLUMNS), MARGIN, MARGIN + 20 + 41 * index);
  });
}
