// Translates the kinds of shapes between the stage's numbering and a stored recording's.

import * as live from "../protocol/drawing.ts";
import { SHAPES } from "./format.ts";

const LIVE: Record<(typeof SHAPES)[number], number> = {
  clear: live.CLEAR,
  rect: live.RECT,
  circle: live.CIRCLE,
  line: live.LINE,
  text: live.TEXT,
  button: live.BUTTON,
  image: live.IMAGE,
  points: live.POINTS,
  polyline: live.POLYLINE,
};
const BY_STORED = SHAPES.map((name) => LIVE[name]);
/** A kind that paints nothing. */
const UNKNOWN = -1;

export const liveShapes = (numbers: Float32Array) =>
  renumbered(numbers, (kind) => BY_STORED[kind] ?? UNKNOWN);

export const storedShapes = (numbers: Float32Array) => renumbered(numbers, (kind) => BY_STORED.indexOf(kind));

function renumbered(numbers: Float32Array, translate: (kind: number) => number): Float32Array {
  const copy = numbers.slice();
  for (let at = 0; at < copy.length; at += live.NUMBERS_PER_SHAPE) copy[at] = translate(copy[at] ?? UNKNOWN);
  return copy;
}
