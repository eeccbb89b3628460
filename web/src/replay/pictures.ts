// Records the canvas. A drawing may go on top of earlier ones, which then cannot be dropped. So once a picture
// has grown heavy, a copy of the canvas's pixels takes its place, and all before that copy can be thinned.

import { CLEAR, type Detail, type Drawing, IMAGE, numbersIn } from "../protocol/drawing.ts";
import type { Moment } from "./recording.ts";
import { Track } from "./track.ts";

const MB = 2 ** 20;
const BUDGET = 24 * MB;
/** A picture is copied between moments at the first weight, and at once at the second. */
const HEAVY = 2 * MB;
const TOO_HEAVY = 16 * MB;
const COPY_PIXELS = 800_000;
/** What follows a clearing this soon is the rest of its picture, which should not be shown half drawn. */
const SAME_PICTURE_MS = 100;

export class Pictures {
  private readonly track = new Track<Drawing>({ budget: BUDGET, weigh });
  private size = "";
  private pictureWeight = 0;
  private clearedAt = Number.NEGATIVE_INFINITY;

  constructor(private readonly canvas: HTMLCanvasElement) {}

  /** The canvas must show `drawing` already. */
  add(at: number, drawing: Drawing): void {
    const { track } = this;
    const size = `${drawing.width} ${drawing.height}`;
    const fresh = drawing.numbers[0] === CLEAR || size !== this.size;
    this.size = size;
    if (fresh) this.clearedAt = at;
    this.pictureWeight = (fresh ? 0 : this.pictureWeight) + weigh(drawing);

    const isDue = !fresh && this.pictureWeight > HEAVY && track.beginsMoment(at);
    if (isDue || this.pictureWeight > TOO_HEAVY) {
      this.pictureWeight = 0;
      track.add(fresh ? at : track.newestAt, this.copyOf(drawing), true);
    } else track.add(fresh || at - this.clearedAt > SAME_PICTURE_MS ? at : track.newestAt, drawing, fresh);
  }

  take(part: number): Moment<Drawing>[] {
    return this.track.take(part);
  }

  private copyOf({ width, height }: Drawing): Drawing {
    const { canvas } = this;
    const scale = Math.min(1, Math.sqrt(COPY_PIXELS / (canvas.width * canvas.height)));
    const across = { width: Math.ceil(canvas.width * scale), height: Math.ceil(canvas.height * scale) };
    // Reading the stage's own canvas would make the browser paint it without the GPU from then on.
    const context = new OffscreenCanvas(across.width, across.height).getContext("2d");
    context?.drawImage(canvas, 0, 0, across.width, across.height);
    const data = context?.getImageData(0, 0, across.width, across.height).data ?? [];
    const plane = across.width * across.height;
    const levels = new Uint8Array(4 * plane);
    for (let channel = 0; channel < 4; channel++) {
      for (let at = 0; at < plane; at++) levels[channel * plane + at] = data[4 * at + channel] ?? 0;
    }
    return {
      type: "drawing",
      width,
      height,
      numbers: Float32Array.of(IMAGE, 0, 0, width, height),
      uses: Uint16Array.of(0),
      details: [{ kind: "pixels", ...across, levels, stops: [], smooth: true }],
    };
  }
}

export function weigh({ numbers, uses, details }: Drawing): number {
  let weight = 500 + numbers.byteLength + uses.byteLength;
  for (const detail of details) weight += weightOf(detail);
  return weight;
}

function weightOf(detail: Detail): number {
  if (detail === null || typeof detail === "string") return 20 + (detail?.length ?? 0);
  if (detail.kind === "label") return 100 + detail.text.length;
  if (detail.kind === "pixels") return 300 + 12 * detail.stops.length + detail.levels.length;
  return (
    200 + (detail.kind === "dots" ? 20 * detail.colors.length + 6 * numbersIn(detail) : 4 * numbersIn(detail))
  );
}
