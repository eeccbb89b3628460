// What the last run showed, cut down to the server's limits on a hand-in.

import { toBase64 } from "../../lib/bytes.ts";
import { isNotebook } from "../../projects/paths.ts";
import type { Project } from "../../projects/project.ts";
import { editsSince, type Recorder } from "../../replay/recorder.ts";
import type { RunState } from "../../run/state.ts";
import type { Line } from "../../stage/charts/line.ts";
import type { Stage } from "../../stage/stage.ts";
import type { ChartLine, Results, Value } from "./api.ts";
import { runOfNotebooks } from "./notebooks.ts";

const MAX_LINES = 50;
const MAX_POINTS = 2000;
const MAX_PICTURES = 8;
const MAX_PICTURE_BYTES = 2 ** 20;
/** The server writes each picture afresh, and takes none with a longer side than 2048. */
const FIRST_SIDE = 1400;
const MAX_OUTPUT_CHARS = 50_000;

export interface Gathered {
  results: Results;
  /** Sentences on what did not fit. */
  omissions: string[];
}

export interface LastRun {
  run: RunState;
  stage: Stage;
  recorder: Recorder;
}

export async function gather({ run, stage, recorder }: LastRun, project: Project): Promise<Gathered> {
  const [phase, tape] = [run.phase.value, recorder.tape.value];
  const { lines } = stage.charts;
  const output = run.console.value.blocks.map(({ text }) => text).join("");
  const pictureCount = stage.figures.value.length + Number(stage.hasDrawing.value);
  const results: Results = {
    output: wellFormed(output.slice(-MAX_OUTPUT_CHARS)),
    charts: lines.slice(0, MAX_LINES).map((line) => thinned(line, nameAmong(line, lines))),
    pictures: await picturesOf(stage),
    controls: Object.fromEntries(
      (tape?.lastControls ?? [])
        .filter(({ kind, shown }) => shown && kind !== "action")
        .map(({ label, value }) => [label, String(value)]),
    ),
    run: phase === "starting" ? "none" : phase,
    edited: tape !== undefined && editsSince(tape, project).length > 0,
  };
  if (tape?.hasCells || (phase === "none" && isNotebook(project.entry))) {
    const saved = await runOfNotebooks(project.files);
    if (phase === "none" || phase === "finished") results.run = saved.run;
    results.edited ||= saved.edited;
  }
  const omissions = [
    lines.length > MAX_LINES && `Only the first ${MAX_LINES} chart lines go with it.`,
    pictureCount > MAX_PICTURES && `Only the last ${MAX_PICTURES} pictures go with it.`,
    output.length > MAX_OUTPUT_CHARS && "Only the end of the console goes with it.",
  ];
  return { results, omissions: omissions.filter((each) => each !== false) };
}

function wellFormed(text: string): string {
  return new TextDecoder().decode(new TextEncoder().encode(text));
}

function nameAmong(line: Line, lines: Line[]): string {
  const hasNamesake = lines.some((other) => other !== line && other.name === line.name);
  return wellFormed((hasNamesake && line.source ? `${line.name} (${line.source})` : line.name) || "unnamed");
}

/** Only points that were logged: the ends, and of each stretch its least, its greatest and its first NaN. */
function thinned({ steps, values, length }: Line, name: string): ChartLine {
  const stretch = length <= MAX_POINTS ? 1 : Math.ceil(length / Math.floor((MAX_POINTS - 2) / 3));
  const at = (index: number) => values[index] ?? Number.NaN;
  const chosen = new Set([0, length - 1]);
  for (let start = 0; start < length; start += stretch) {
    let [least, greatest, odd] = [-1, -1, -1];
    for (let index = Math.min(start + stretch, length) - 1; index >= start; index--) {
      if (Number.isNaN(at(index))) odd = index;
      else {
        if (least < 0 || at(index) < at(least)) least = index;
        if (greatest < 0 || at(index) > at(greatest)) greatest = index;
      }
    }
    for (const index of [least, greatest, odd]) if (index >= 0) chosen.add(index);
  }
  const indexes = [...chosen].sort((a, b) => a - b);
  return {
    name,
    steps: indexes.map((index) => steps[index] ?? 0),
    values: indexes.map(at).map((value) => (Number.isFinite(value) ? value : (String(value) as Value))),
    logged: length,
  };
}

async function picturesOf({ figures, hasDrawing, painter }: Stage): Promise<Results["pictures"]> {
  const sources: [string, ImageBitmapSource][] = figures.value.map(({ title, png }) => [
    title,
    new Blob([png]),
  ]);
  if (hasDrawing.value) sources.push(["canvas", painter.canvas]);
  const pictures = [];
  for (const [title, source] of sources.slice(-MAX_PICTURES)) {
    // A figure that the browser cannot decode was never seen either.
    const image = await createImageBitmap(source).catch(() => undefined);
    if (image) pictures.push({ title: wellFormed(title), base64: toBase64(await fitted(image)) });
  }
  return pictures;
}

async function fitted(image: ImageBitmap): Promise<Uint8Array> {
  for (let scale = Math.min(1, FIRST_SIDE / Math.max(image.width, image.height)); ; scale *= 0.7) {
    const canvas = new OffscreenCanvas(Math.ceil(image.width * scale), Math.ceil(image.height * scale));
    canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
    const png = await canvas.convertToBlob();
    if (png.size <= MAX_PICTURE_BYTES) return new Uint8Array(await png.arrayBuffer());
  }
}
