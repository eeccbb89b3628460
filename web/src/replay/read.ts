// Reads a stored recording. Anyone can make one, so its sizes are bounded, here and in `Index`, and each thing in
// it must then pass the checks that a running script's messages do.

import { gunzip } from "../lib/bytes.ts";
import type { Detail, Drawing } from "../protocol/drawing.ts";
import { Invalid, parse } from "../protocol/schema.ts";
import { StageMessage } from "../protocol/stage.ts";
import {
  FORMAT,
  Index,
  Index2,
  type Span,
  type StoredControl,
  type StoredDrawing,
  type StoredMoment,
  type StoredStyle,
} from "./format.ts";
import { weigh } from "./pictures.ts";
import { type Moment, NUMBERS_PER_POINT, type RecordedSeries, type Recording } from "./recording.ts";
import { liveShapes } from "./shapes.ts";

const MB = 2 ** 20;
export const MAX_UNPACKED_BYTES = 128 * MB;
const MAX_INDEX_BYTES = 48 * MB;
/** Seeking paints a whole picture at once. */
const MAX_PICTURE_WEIGHT = 32 * MB;
const MAX_CONSOLE_CHARS = 8 * MB;
const MAX_POINTS = 1_000_000;
const NEWLINE = 10;

class Unreadable extends Error {}

/** Throws, with a sentence for the reader, unless `packed` is a sound recording. */
export async function readRecording(packed: Blob): Promise<Recording> {
  try {
    const bytes = await gunzip(packed, MAX_UNPACKED_BYTES);
    if (!bytes) throw new Unreadable(`The recording unpacks to more than ${MAX_UNPACKED_BYTES / MB} MB.`);
    const split = bytes.subarray(0, MAX_INDEX_BYTES).indexOf(NEWLINE);
    if (split < 0) throw new Invalid("index");
    const index = JSON.parse(new TextDecoder().decode(bytes.subarray(0, split)));
    if (index.format !== FORMAT || !Number.isInteger(index.version)) throw new Invalid("index");
    if (index.version !== 1 && index.version !== 2) {
      throw new Unreadable(
        `The recording has format ${index.version}, which this Torchyard is too old to play.`,
      );
    }
    return new Reader(
      index.version === 1 ? upgraded(parse(Index, index)) : parse(Index2, index),
      bytes.subarray(split + 1),
    ).read();
  } catch (error) {
    if (error instanceof Unreadable) throw error;
    const part = error instanceof Invalid ? error.part : "form";
    throw new Error(`The recording is damaged, and cannot be played: it has an invalid ${part}.`);
  }
}

function upgraded(index: Index): Index2 {
  return { ...index, runs: [], series: index.series.map((each) => ({ ...each, run: 0 })) };
}

class Reader {
  private bytesLeft: number;
  private charsLeft = MAX_CONSOLE_CHARS;
  private pointsLeft = MAX_POINTS;

  constructor(
    private readonly index: Index2,
    private readonly bytes: Uint8Array<ArrayBuffer>,
  ) {
    this.bytesLeft = bytes.length;
  }

  read(): Recording {
    const { index } = this;
    index.runs.reduce((latest, { at }) => between(at, latest, index.duration, "time"), 0);
    if (new Set(index.runs.map(({ number }) => number)).size < index.runs.length) throw new Invalid("run");
    return {
      ...index,
      canvas: light(this.track(index.canvas, (each) => this.drawing(each))),
      controls: this.track(index.controls, controls),
      figures: this.track(index.figures, ({ id, width, title, png }) =>
        checked({ type: "figure", id, width, title, png: new Uint8Array(this.cut(png)) }),
      ),
      inspections: this.track(index.inspections, (each) => checked({ ...each, type: "inspection" })),
      console: this.track(index.console, ([stream, text]) => {
        this.charsLeft -= between(text.length, 0, this.charsLeft, "text");
        return { stream, text };
      }),
      series: index.series.map((each) => this.series(each)),
    };
  }

  private track<Stored, Item>(moments: StoredMoment<Stored>[], read: (item: Stored) => Item): Moment<Item>[] {
    let latest = 0;
    return moments.map(({ at, fresh, items }) => {
      latest = between(at, latest, this.index.duration, "time");
      return { at, fresh, items: items.map(read) };
    });
  }

  /** Spans could overlap, so together they may take no more than there is. */
  private cut([start, size]: Span): ArrayBuffer {
    between(start, 0, this.bytes.length, "array");
    this.bytesLeft -= between(size, 0, Math.min(this.bytesLeft, this.bytes.length - start), "array");
    return this.bytes.slice(start, start + size).buffer;
  }

  private drawing({ width, height, shapes, uses, styles }: StoredDrawing): Drawing {
    return checked({
      type: "drawing",
      width,
      height,
      numbers: liveShapes(new Float32Array(this.cut(shapes))),
      uses: new Uint16Array(this.cut(uses)),
      details: styles.map((each) => this.detail(each)),
    });
  }

  private detail(style: StoredStyle): Detail {
    if (style === null || typeof style === "string") return style;
    if (style.kind === "pixels") return { ...style, levels: new Uint8Array(this.cut(style.levels)) };
    if (style.kind !== "dots" && style.kind !== "path") return style;
    const xy = new Float32Array(this.cut(style.xy));
    return style.kind === "path"
      ? { ...style, xy }
      : { ...style, xy, uses: new Uint32Array(this.cut(style.uses)) };
  }

  private series({ name, source, logged, run, points: span }: Index2["series"][number]): RecordedSeries {
    if (run !== 0 && !this.index.runs[run]) throw new Invalid("run");
    const points = new Float64Array(this.cut(span));
    const count = between(points.length / NUMBERS_PER_POINT, 1, this.pointsLeft, "series");
    if (!Number.isInteger(count)) throw new Invalid("series");
    this.pointsLeft -= count;
    for (let at = 0, latest = 0; at < points.length; at += NUMBERS_PER_POINT) {
      latest = between(points[at], latest, this.index.duration, "time");
      if (!Number.isFinite(points[at + 1])) throw new Invalid("number");
    }
    return { name, source, logged, points, run };
  }
}

function controls(stored: StoredControl[]) {
  const all = stored.map((each) => ({ ...each, shown: true, signature: "" }));
  return checked({ type: "controls", controls: all, revision: 0 });
}

function light(moments: Moment<Drawing>[]): Moment<Drawing>[] {
  let weight = 0;
  for (const { fresh, items } of moments) {
    weight = items.reduce((sum, each) => sum + weigh(each), fresh ? 0 : weight);
    if (weight > MAX_PICTURE_WEIGHT) throw new Invalid("picture size");
  }
  return moments;
}

function checked<Type extends StageMessage["type"]>(message: StageMessage & { type: Type }) {
  return parse(StageMessage, message) as Extract<StageMessage, { type: Type }>;
}

function between(value: unknown, least: number, most: number, part: string): number {
  if (typeof value !== "number" || !(value >= least && value <= most)) throw new Invalid(part);
  return value;
}
