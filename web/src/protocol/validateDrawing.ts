import { clipped, count, type Fields, fields, finite, invalid, list, oneOf, typed } from "./checks.ts";
import { type Detail, type Drawing, NUMBERS_PER_SHAPE, type Pixels, STAGE_LIMITS } from "./stage.ts";

const HEX = /^#([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})$/i;

export function validateDrawing(message: Fields): Drawing {
  const width = count(message.width, STAGE_LIMITS.canvasSide);
  const height = count(message.height, STAGE_LIMITS.canvasSide);
  const uses = typed(message.uses, Uint16Array, STAGE_LIMITS.batchShapes);
  const numbers = typed(message.numbers, Float32Array, uses.length * NUMBERS_PER_SHAPE);
  if (numbers.length !== uses.length * NUMBERS_PER_SHAPE) throw invalid("drawing");

  let room: number = STAGE_LIMITS.batchNumbers;
  const isBulk = new Uint8Array(uses.length);
  const details = list(message.details, uses.length).map((item, index) => {
    const checked = detail(item, room);
    const size = numbersIn(checked);
    room -= size;
    isBulk[index] = size > 0 ? 1 : 0;
    return checked;
  });
  // Many shapes that shared one large detail would cost far more to paint than the limits allow.
  if (room < STAGE_LIMITS.batchNumbers) {
    for (const use of uses) {
      if (isBulk[use] === 2) throw invalid("drawing");
      if (isBulk[use] === 1) isBulk[use] = 2;
    }
  }
  return { type: "drawing", width, height, numbers, uses, details };
}

export function numbersIn(checked: Detail): number {
  if (checked === null || typeof checked === "string") return 0;
  if (checked.kind === "pixels") return checked.levels.length;
  return "xy" in checked ? checked.xy.length : 0;
}

function detail(item: unknown, room: number): Detail {
  if (item === null) return null;
  if (typeof item === "string") return color(item);
  const given = fields(item);
  const pairs = () => typed(given.xy, Float32Array, Math.min(room, 2 * STAGE_LIMITS.points));
  switch (oneOf(given.kind, ["label", "pen", "pixels", "dots", "path"])) {
    case "label":
      return {
        kind: "label",
        color: color(given.color),
        text: clipped(given.text, STAGE_LIMITS.textChars),
        align: oneOf(given.align, ["left", "center", "right"]),
        mono: given.mono === true,
      };
    case "pen":
      return { kind: "pen", color: color(given.color), width: finite(given.width) };
    case "pixels":
      return pixels(given, room);
    case "dots": {
      const xy = pairs();
      const most = xy.length / 2;
      return {
        kind: "dots",
        xy,
        colors: list(given.colors, most).map(color),
        uses: typed(given.uses, Uint32Array, most),
      };
    }
    case "path":
      return { kind: "path", color: color(given.color), xy: pairs() };
  }
}

function pixels(given: Fields, room: number): Pixels {
  const width = count(given.width, STAGE_LIMITS.canvasSide);
  const height = count(given.height, STAGE_LIMITS.canvasSide);
  const levels = typed(given.levels, Uint8Array, room);
  const stops = list(given.stops, STAGE_LIMITS.colorStops).map(color);
  const planes = stops.length > 0 ? [1] : [1, 3, 4];
  if (!planes.includes(levels.length / (width * height)) || !stops.every((stop) => HEX.test(stop))) {
    throw invalid("picture");
  }
  return { kind: "pixels", width, height, levels, stops, smooth: given.smooth === true };
}

function color(value: unknown): string {
  return clipped(value, STAGE_LIMITS.colorChars);
}
