// A batch of shapes for the canvas. Its details come by the thousand in a frame, and schemas take four to seven
// times as long over them as plain functions do. So functions check those, and give their types.

import * as v from "valibot";
import { STAGE_LIMITS } from "./limits.ts";
import { compact, Invalid, type Numbers, numbers, type Of } from "./schema.ts";

/** The same numbers as in torchyard_client/stage/shapes.py. */
export const [CLEAR, RECT, CIRCLE, LINE, TEXT, BUTTON, IMAGE, POINTS, POLYLINE] = [0, 1, 2, 3, 4, 5, 6, 7, 8];

/** A kind, then four numbers whose meaning depends on it. */
export const NUMBERS_PER_SHAPE = 5;

const HEX = /^#([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})$/i;

type Fields = Record<string, unknown>;

export const isSide = (value: unknown, most: number): value is number =>
  Number.isInteger(value) && (value as number) >= 1 && (value as number) <= most;

const side = v.custom<number>((value) => isSide(value, STAGE_LIMITS.canvasSide), "size");

/** One that begins with CLEAR is a whole picture. Any other goes on top of what is there. */
export const Drawing = v.pipe(
  v.object({
    type: v.literal("drawing"),
    width: side,
    height: side,
    /** Each shape's index into `details`. */
    uses: numbers<Uint16Array>(Uint16Array, STAGE_LIMITS.batchShapes),
    numbers: numbers<Float32Array>(Float32Array, STAGE_LIMITS.batchShapes * NUMBERS_PER_SHAPE),
    details: v.unknown(),
  }),
  v.check(({ numbers, uses }) => numbers.length === uses.length * NUMBERS_PER_SHAPE, "drawing"),
  v.transform((drawing) => ({ ...drawing, details: details(drawing.details, drawing.uses) })),
);
export type Drawing = Of<typeof Drawing>;

/** What a shape has besides its numbers. Most have just a colour. One whose tensor failed has nothing. */
export type Detail = ReturnType<typeof detail>;
export type Label = ReturnType<typeof label>;
export type Pixels = ReturnType<typeof pixels>;
export type Dots = ReturnType<typeof dots>;

export function numbersIn(checked: Detail): number {
  if (checked === null || typeof checked === "string") return 0;
  if (checked.kind === "pixels") return checked.levels.length;
  return checked.kind === "dots" || checked.kind === "path" ? checked.xy.length : 0;
}

function details(given: unknown, uses: Uint16Array): Detail[] {
  let room: number = STAGE_LIMITS.batchNumbers;
  const isBulk = new Uint8Array(uses.length);
  const all = items(given, uses.length).map((item, index) => {
    const checked = detail(item, room);
    const size = numbersIn(checked);
    room -= size;
    isBulk[index] = size > 0 ? 1 : 0;
    return checked;
  });
  // Many shapes that shared one large detail would cost far more to paint than the limits allow.
  if (room < STAGE_LIMITS.batchNumbers) {
    for (const use of uses) {
      if (isBulk[use] === 2) throw new Invalid("drawing");
      if (isBulk[use] === 1) isBulk[use] = 2;
    }
  }
  return all;
}

function detail(item: unknown, room: number) {
  if (item === null) return null;
  if (typeof item === "string") return color(item);
  if (typeof item !== "object") throw new Invalid("form");
  const given = item as Fields;
  switch (given.kind) {
    case "label":
      return label(given);
    case "pen":
      if (!Number.isFinite(given.width)) throw new Invalid("number");
      return { kind: "pen" as const, color: color(given.color), width: given.width as number };
    case "pixels":
      return pixels(given, room);
    case "dots":
      return dots(given, room);
    case "path":
      return { kind: "path" as const, color: color(given.color), xy: pairs(given.xy, room) };
    default:
      throw new Invalid("kind");
  }
}

function label(given: Fields) {
  const { align } = given;
  if (align !== "left" && align !== "center" && align !== "right") throw new Invalid("kind");
  const text = cut(given.text, STAGE_LIMITS.textChars);
  return { kind: "label", color: color(given.color), text, align, mono: given.mono === true } as const;
}

/** `levels` has one, three or four planes. A heatmap has `stops`, which colour levels 0 to 254; 255 is NaN. */
function pixels(given: Fields, room: number) {
  const { width, height } = given;
  const { canvasSide, colorStops } = STAGE_LIMITS;
  if (!isSide(width, canvasSide) || !isSide(height, canvasSide)) throw new Invalid("size");
  const levels = array<Uint8Array>(given.levels, Uint8Array, room);
  const stops = items(given.stops, colorStops).map(color);
  const planes = stops.length > 0 ? [1] : [1, 3, 4];
  if (!planes.includes(levels.length / (width * height)) || !stops.every((stop) => HEX.test(stop))) {
    throw new Invalid("picture");
  }
  return { kind: "pixels" as const, width, height, levels, stops, smooth: given.smooth === true };
}

/** `uses` has each point's index into `colors`, and is empty if there is one colour. */
function dots(given: Fields, room: number) {
  const xy = pairs(given.xy, room);
  const colors = items(given.colors, xy.length / 2).map(color);
  return {
    kind: "dots" as const,
    xy,
    colors,
    uses: array<Uint32Array>(given.uses, Uint32Array, xy.length / 2),
  };
}

function pairs(value: unknown, room: number): Float32Array {
  return array(value, Float32Array, Math.min(room, 2 * STAGE_LIMITS.points));
}

function array<Kind extends Numbers>(value: unknown, kind: new (length: number) => Kind, most: number): Kind {
  if (!(value instanceof kind) || value.length > most) throw new Invalid("array");
  return compact(value);
}

function items(value: unknown, most: number): unknown[] {
  if (!Array.isArray(value) || value.length > most) throw new Invalid("list");
  return Array.from(value); // holes become values, which the checks then see
}

function color(value: unknown): string {
  return cut(value, STAGE_LIMITS.colorChars);
}

function cut(value: unknown, most: number): string {
  if (typeof value !== "string") throw new Invalid("text");
  return value.slice(0, most);
}
