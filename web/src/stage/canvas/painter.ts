// Paints a script's shapes. The script works in canvas units, and a dense screen gets more pixels for each.

import { type Drawing, NUMBERS_PER_SHAPE } from "../messages.ts";

// The same numbers as in torchyard_client/screen.py.
const [CLEAR, RECT, CIRCLE, LINE, TEXT, BUTTON] = [0, 1, 2, 3, 4, 5];

const MAX_PIXELS = 4096 * 4096;
const MAX_FONT_SIZE = 512;
const MAX_CHECKED_COLORS = 1000;
const MAX_WARNINGS = 5;
const FONT = "system-ui, sans-serif";

export class Painter {
  readonly canvas = document.createElement("canvas");
  width = 640;
  height = 480;
  private readonly context: CanvasRenderingContext2D;
  private readonly checkedColors = new Set<string>();
  private warningsLeft = MAX_WARNINGS;

  constructor() {
    const context = this.canvas.getContext("2d");
    if (!context) throw new Error("This browser cannot draw on a canvas.");
    this.context = context;
    this.resize(this.width, this.height);
  }

  reset(): void {
    this.context.clearRect(0, 0, this.width, this.height);
    this.checkedColors.clear();
    this.warningsLeft = MAX_WARNINGS;
  }

  /** Paints over what is there, and gives sentences about any mistakes. */
  paint({ width, height, numbers, colors, texts }: Drawing): string[] {
    // Resizing empties a canvas, so a change of screen density waits for the next fresh picture.
    if (width !== this.width || height !== this.height || numbers[0] === CLEAR) this.resize(width, height);
    const warnings: string[] = [];
    const number = (at: number) => numbers[at] ?? 0;
    let current: string | undefined;
    colors.forEach((color, index) => {
      if (color !== current) this.useColor(color, warnings);
      const at = index * NUMBERS_PER_SHAPE;
      this.shape(
        number(at),
        number(at + 1),
        number(at + 2),
        number(at + 3),
        number(at + 4),
        texts[index] ?? "",
      );
      current = number(at) === BUTTON ? undefined : color;
    });
    return warnings;
  }

  private shape(kind: number, x: number, y: number, a: number, b: number, text: string): void {
    const { context } = this;
    switch (kind) {
      case CLEAR:
        context.clearRect(0, 0, this.width, this.height);
        context.fillRect(0, 0, this.width, this.height);
        break;
      case RECT:
        context.fillRect(x, y, a, b);
        break;
      case CIRCLE:
        context.beginPath();
        context.arc(x, y, Math.max(0, a), 0, 2 * Math.PI);
        context.fill();
        break;
      case LINE:
        context.beginPath();
        context.moveTo(x, y);
        context.lineTo(a, b);
        context.stroke();
        break;
      case TEXT:
        context.font = `${Math.min(a, MAX_FONT_SIZE)}px ${FONT}`;
        context.fillText(text, x, y);
        break;
      case BUTTON:
        this.button(x, y, a, b, text);
        break;
    }
  }

  private button(x: number, y: number, width: number, height: number, label: string): void {
    const { context } = this;
    context.save();
    context.beginPath();
    context.roundRect(x, y, width, height, 6);
    context.fill();
    context.clip();
    context.fillStyle = "#f2f4f8";
    context.font = `500 13px ${FONT}`;
    context.textAlign = "center";
    context.textBaseline = "middle";
    context.fillText(label, x + width / 2, y + height / 2 + 1);
    context.restore();
  }

  private useColor(color: string, warnings: string[]): void {
    this.context.fillStyle = color;
    this.context.strokeStyle = color;
    if (this.checkedColors.size >= MAX_CHECKED_COLORS || this.checkedColors.has(color)) return;
    this.checkedColors.add(color);
    if (!CSS.supports("color", color) && this.warningsLeft-- > 0) {
      warnings.push(`ui: ${JSON.stringify(color)} is not a CSS colour, so the one before it was used.`);
    }
  }

  private resize(width: number, height: number): void {
    const { canvas, context } = this;
    const density = Math.min(Math.max(1, devicePixelRatio), Math.sqrt(MAX_PIXELS / (width * height)));
    const pixels = { width: Math.round(width * density), height: Math.round(height * density) };
    const sameUnits = width === this.width && height === this.height;
    if (sameUnits && canvas.width === pixels.width && canvas.height === pixels.height) return;
    this.width = width;
    this.height = height;
    Object.assign(canvas, pixels);
    canvas.style.setProperty("--width", String(width));
    canvas.style.setProperty("--height", String(height));
    context.scale(pixels.width / width, pixels.height / height);
    context.lineWidth = 1.5;
    context.lineCap = "round";
  }
}
