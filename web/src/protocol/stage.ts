// What a script tells the stage, and what the stage tells the script. All of it is plain data. The first comes
// from a script or from a recording, and neither is trusted: only what passes `StageMessage` reaches the stage.

import * as v from "valibot";
import { Drawing, isSide } from "./drawing.ts";
import { Branch, History, type Rewind } from "./history.ts";
import { Inspection } from "./inspection.ts";
import { STAGE_LIMITS } from "./limits.ts";
import { anyNumber, bytes, clipped, finite, flag, list, numbers, type Of, text } from "./schema.ts";

/** A PNG's signature and the start of its header, which its width and height follow. */
const PNG_OPENING = [0x89504e47, 0x0d0a1a0a, 13, 0x49484452];

const wordOf = (png: Uint8Array, index: number) => new DataView(png.buffer).getUint32(4 * index);

const Figure = v.object({
  type: v.literal("figure"),
  png: v.pipe(
    bytes(STAGE_LIMITS.figureBytes, "figure"),
    v.check((png) => png.length >= 24 && PNG_OPENING.every((word, at) => wordOf(png, at) === word), "figure"),
    v.check((png) => [4, 5].every((at) => isSide(wordOf(png, at), STAGE_LIMITS.figureSide)), "size"),
  ),
  /** A later figure with the same id takes this one's place. */
  id: anyNumber,
  /** In CSS pixels. */
  width: v.pipe(
    v.number("figure"),
    v.gtValue(0, "figure"),
    v.toMaxValue<number, number>(STAGE_LIMITS.figureSide),
  ),
  title: text(STAGE_LIMITS.textChars),
});

const label = text(STAGE_LIMITS.labelChars);

/** A select's value is its option's text. */
const ControlValue = v.union([v.boolean(), text(STAGE_LIMITS.valueChars), finite], "value");

const ofEveryControl = {
  label,
  group: label,
  shown: flag,
  value: ControlValue,
  default: ControlValue,
  /** Equal between runs unless the control's line was edited. */
  signature: text(STAGE_LIMITS.signatureChars),
  /** Shown in place of the label. */
  text: v.optional(label),
  /** It is a widget's, and Python must be woken to hear of a change. */
  wakes: v.optional(flag),
  /** The keys of the notebook's cells that have declared it, in order. */
  cells: v.optional(list(label, STAGE_LIMITS.controls)),
};

/** A `step` of zero allows any value. */
const Slider = v.pipe(
  v.object({
    kind: v.literal("slider"),
    low: finite,
    high: finite,
    step: finite,
    log: flag,
    whole: flag,
    ...ofEveryControl,
  }),
  v.check(({ low, high, step, log }) => low <= high && step >= 0 && (!log || low > 0), "slider"),
);

const Control = v.variant(
  "kind",
  [
    Slider,
    v.object({ kind: v.literal("select"), options: list(label, STAGE_LIMITS.options), ...ofEveryControl }),
    v.object({ kind: v.picklist(["checkbox", "action", "text"]), ...ofEveryControl }),
  ],
  "kind",
);

/** All of a run's controls, replacing those listed before. */
const Controls = v.object({
  type: v.literal("controls"),
  controls: v.pipe(
    list(Control, STAGE_LIMITS.controls),
    v.check((all) => new Set(all.map((each) => each.label)).size === all.length, "label"),
  ),
  /** That of the last choice which the script has heard. */
  revision: finite,
});

const MAX_SCALAR_NUMBERS = 2 * STAGE_LIMITS.batchScalars;

function hasFiniteSteps(points: Float64Array): boolean {
  for (let at = 0; at < points.length; at += 2) if (!Number.isFinite(points[at])) return false;
  return true;
}

const Series = v.object({
  name: clipped(STAGE_LIMITS.nameChars),
  /** A SummaryWriter's folder, or nothing. */
  source: clipped(STAGE_LIMITS.nameChars),
  /** A step, its value, the next step, and so on. */
  points: v.pipe(
    numbers<Float64Array>(Float64Array, MAX_SCALAR_NUMBERS),
    v.check(({ length }) => length > 0 && length % 2 === 0, "series"),
    v.check(hasFiniteSteps, "number"),
  ),
});

const Scalars = v.object({
  type: v.literal("scalars"),
  series: list(Series, STAGE_LIMITS.batchScalars, {
    field: "points",
    total: MAX_SCALAR_NUMBERS,
    part: "array",
  }),
});

export const StageMessage = v.variant(
  "type",
  [Drawing, Scalars, Controls, Figure, Inspection, History, Branch],
  "type",
);

export type StageMessage = Of<typeof StageMessage>;
export type Figure = Of<typeof Figure>;
export type ControlValue = Of<typeof ControlValue>;
export type SliderForm = Of<typeof Slider>;
export type Control = Of<typeof Control>;
export type Controls = Of<typeof Controls>;
export type Series = Of<typeof Series>;
export type Scalars = Of<typeof Scalars>;

export type CanvasInput =
  | { kind: "move" | "down" | "up"; x: number; y: number }
  | { kind: "keydown" | "keyup"; key: string }
  | { kind: "blur" };

/** A control was set, or an action pressed. With a signature, it is only for a control that has that one. */
export interface Choice {
  kind: "choice" | "press";
  label: string;
  value: ControlValue;
  signature: string | null;
  revision: number;
  wakes?: boolean | undefined;
}

/** "painted" acknowledges a drawing or an inspection. */
export type StageInput = CanvasInput | Choice | Rewind | { kind: "painted" };

/** What a run is told before its first line. */
export interface StageOpening {
  choices: Choice[];
}
