// The canvas. A script works in canvas units; a dense screen or a large pane gets more pixels for each.

import { CLEAR, type Drawing, numbersIn } from "../../protocol/drawing.ts";
import { Brush } from "./brush.ts";

const MAX_PIXELS = 4096 * 4096;
const MAX_WARNINGS = 5;
/** The most that is kept for painting a picture again, in numbers. */
const MAX_RETAINED = 5_000_000;
const RETAINED_PER_BATCH = 1000;

export class Painter {
  readonly canvas = document.createElement("canvas");
  width = 640;
  height = 480;
  private readonly context: CanvasRenderingContext2D;
  private readonly brush: Brush;
  private shownWidth = 0;
  private warningsLeft = MAX_WARNINGS;
  /** The batches that make the present picture, unless they are too many. */
  private picture: Drawing[] | undefined = [];
  private retained = 0;

  constructor(warn: (text: string) => void) {
    const context = this.canvas.getContext("2d");
    if (!context) throw new Error("This browser cannot draw on a canvas.");
    this.context = context;
    this.brush = new Brush(context, (color) => {
      if (this.warningsLeft-- > 0)
        warn(`ui: ${JSON.stringify(color)} is not a CSS colour, so the one before it was used.`);
    });
    this.resize(this.width, this.height);
    new ResizeObserver(([entry]) => this.shownAt(entry?.contentRect.width ?? 0)).observe(this.canvas);
  }

  reset(): void {
    this.context.clearRect(0, 0, this.width, this.height);
    this.brush.forgetColors();
    this.warningsLeft = MAX_WARNINGS;
    this.startPicture();
  }

  /** Paints over what is there. */
  paint(drawing: Drawing): void {
    if (drawing.width !== this.width || drawing.height !== this.height || drawing.numbers[0] === CLEAR) {
      this.resize(drawing.width, drawing.height);
      this.startPicture();
    }
    this.brush.paint(drawing);
    this.retained += drawing.details.reduce(
      (sum, each) => sum + numbersIn(each),
      RETAINED_PER_BATCH + drawing.numbers.length,
    );
    if (this.retained > MAX_RETAINED) this.picture = undefined;
    this.picture?.push(drawing);
  }

  private startPicture(): void {
    this.picture = [];
    this.retained = 0;
  }

  /** Resizing empties a canvas, so a picture that was not kept stays as it is until the next one. */
  private shownAt(shownWidth: number): void {
    if (shownWidth === 0) return;
    this.shownWidth = shownWidth;
    if (!this.picture || !this.resize(this.width, this.height)) return;
    for (const drawing of this.picture) this.brush.paint(drawing);
  }

  /** Says whether anything had to change. */
  private resize(width: number, height: number): boolean {
    const { canvas, context } = this;
    const sameUnits = width === this.width && height === this.height;
    const stretch = sameUnits ? this.shownWidth / width : 1;
    const wanted = Math.max(1, devicePixelRatio) * Math.max(1, Math.round(4 * stretch) / 4);
    const density = Math.min(wanted, Math.sqrt(MAX_PIXELS / (width * height)));
    const pixels = { width: Math.round(width * density), height: Math.round(height * density) };
    if (sameUnits && canvas.width === pixels.width && canvas.height === pixels.height) return false;
    this.width = width;
    this.height = height;
    Object.assign(canvas, pixels);
    context.scale(pixels.width / width, pixels.height / height);
    return true;
  }
}
