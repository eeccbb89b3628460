// Paints one batch of shapes on a context that is already scaled to canvas units.

import {
  BUTTON,
  CIRCLE,
  CLEAR,
  type Detail,
  type Dots,
  type Drawing,
  type Label,
  LINE,
  NUMBERS_PER_SHAPE,
  type Pixels,
  RECT,
} from "../../protocol/drawing.ts";
import { imageOf } from "./pixels.ts";

const LINE_WIDTH = 1.5;
const TURN = 2 * Math.PI;
const MAX_FONT_SIZE = 512;
const MAX_CHECKED_COLORS = 1000;
const SANS = "system-ui, sans-serif";
const MONO = 'ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace';

export class Brush {
  private readonly checkedColors = new Set<string>();
  private readonly scratch = document.createElement("canvas");
  // Setting a context's style is dear, so each is set only when it changes.
  private fill: string | undefined;
  private stroke: string | undefined;
  private lineWidth = 0;
  private font = "";

  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly onBadColor: (color: string) => void,
  ) {}

  /** Bad colours will be reported afresh. */
  forgetColors(): void {
    this.checkedColors.clear();
  }

  paint({ width, height, numbers, uses, details }: Drawing): void {
    const { context } = this;
    this.fill = this.stroke = undefined;
    this.lineWidth = 0;
    this.font = "";
    context.lineCap = context.lineJoin = "round";
    for (let index = 0, at = 0; index < uses.length; index++, at += NUMBERS_PER_SHAPE) {
      const kind = numbers[at];
      const x = numbers[at + 1] ?? 0;
      const y = numbers[at + 2] ?? 0;
      const a = numbers[at + 3] ?? 0;
      const b = numbers[at + 4] ?? 0;
      const detail = details[uses[index] ?? 0];
      if (typeof detail !== "string") {
        if (detail) this.detailed(kind, x, y, a, b, detail);
      } else if (kind === LINE) {
        this.line(x, y, a, b, detail, LINE_WIDTH);
      } else {
        this.useFill(detail);
        if (kind === RECT) context.fillRect(x, y, a, b);
        else if (kind === CIRCLE) this.circle(x, y, a);
        else if (kind === CLEAR) {
          context.clearRect(0, 0, width, height);
          context.fillRect(0, 0, width, height);
        }
      }
    }
  }

  private detailed(
    kind: number | undefined,
    x: number,
    y: number,
    a: number,
    b: number,
    detail: Exclude<Detail, string | null>,
  ): void {
    switch (detail.kind) {
      case "pen":
        this.line(x, y, a, b, detail.color, detail.width);
        break;
      case "label":
        if (kind === BUTTON) this.button(x, y, a, b, detail);
        else this.text(x, y, a, detail);
        break;
      case "pixels":
        this.pixels(x, y, a, b, detail);
        break;
      case "dots":
        this.dots(a, detail);
        break;
      case "path":
        if (a > 0) this.path(detail.xy, detail.color, a);
        break;
    }
  }

  private circle(x: number, y: number, radius: number): void {
    if (!(radius > 0)) return;
    this.context.beginPath();
    this.context.arc(x, y, radius, 0, TURN);
    this.context.fill();
  }

  private line(x1: number, y1: number, x2: number, y2: number, color: string, width: number): void {
    const { context } = this;
    this.usePen(color, width);
    context.beginPath();
    context.moveTo(x1, y1);
    context.lineTo(x2, y2);
    context.stroke();
  }

  private dots(radius: number, { xy, colors, uses }: Dots): void {
    for (let index = 0; 2 * index < xy.length; index++) {
      this.useFill(colors[uses[index] ?? 0] ?? "");
      this.circle(xy[2 * index] ?? 0, xy[2 * index + 1] ?? 0, radius);
    }
  }

  private path(xy: Float32Array, color: string, width: number): void {
    const { context } = this;
    this.usePen(color, width);
    context.beginPath();
    let isJoined = false;
    for (let at = 0; at < xy.length; at += 2) {
      const x = xy[at] ?? 0;
      const y = xy[at + 1] ?? 0;
      if (isJoined) context.lineTo(x, y);
      else context.moveTo(x, y);
      isJoined = Number.isFinite(x + y);
    }
    context.stroke();
  }

  private text(x: number, y: number, size: number, { color, text, align, mono }: Label): void {
    const font = `${Math.min(size, MAX_FONT_SIZE)}px ${mono ? MONO : SANS}`;
    if (font !== this.font) this.context.font = this.font = font;
    this.useFill(color);
    this.context.textAlign = align;
    this.context.fillText(text, x, y);
  }

  private button(x: number, y: number, width: number, height: number, { color, text }: Label): void {
    const { context } = this;
    this.useFill(color);
    context.save();
    context.beginPath();
    context.roundRect(x, y, width, height, 6);
    context.fill();
    context.clip();
    context.fillStyle = "#f2f4f8";
    context.font = `500 13px ${SANS}`;
    context.textAlign = "center";
    context.textBaseline = "middle";
    context.fillText(text, x + width / 2, y + height / 2 + 1);
    context.restore();
  }

  private pixels(x: number, y: number, width: number, height: number, pixels: Pixels): void {
    const { context, scratch } = this;
    if (scratch.width !== pixels.width) scratch.width = pixels.width;
    if (scratch.height !== pixels.height) scratch.height = pixels.height;
    scratch.getContext("2d", { willReadFrequently: true })?.putImageData(imageOf(pixels), 0, 0);
    context.imageSmoothingEnabled = pixels.smooth;
    context.drawImage(scratch, x, y, width, height);
  }

  private useFill(color: string): void {
    if (color !== this.fill) this.context.fillStyle = this.fill = this.checked(color);
  }

  private usePen(color: string, width: number): void {
    if (color !== this.stroke) this.context.strokeStyle = this.stroke = this.checked(color);
    if (width !== this.lineWidth) this.context.lineWidth = this.lineWidth = width;
  }

  private checked(color: string): string {
    if (this.checkedColors.size < MAX_CHECKED_COLORS && !this.checkedColors.has(color)) {
      this.checkedColors.add(color);
      if (!CSS.supports("color", color)) this.onBadColor(color);
    }
    return color;
  }
}
