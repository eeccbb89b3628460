// Messages come from a script or from a recording, and neither is trusted. Only what passes here reaches the stage.

import { clipped, count, type Fields, fields, finite, invalid, list, oneOf, text, typed } from "./checks.ts";
import { validateInspection } from "./inspection.ts";
import {
  type Control,
  type ControlForm,
  type ControlValue,
  type Figure,
  type Series,
  STAGE_LIMITS,
  type StageMessage,
} from "./stage.ts";
import { validateDrawing } from "./validateDrawing.ts";

/** A PNG's signature and the start of its header, which its width and height follow. */
const PNG_OPENING = [0x89504e47, 0x0d0a1a0a, 13, 0x49484452];

/** Gives a message made only of checked parts, or throws. */
export function validateStageMessage(data: unknown): StageMessage {
  const message = fields(data);
  switch (message.type) {
    case "drawing":
      return validateDrawing(message);
    case "figure":
      return figure(message);
    case "controls": {
      const controls = list(message.controls, STAGE_LIMITS.controls).map(fields).map(control);
      if (new Set(controls.map((each) => each.label)).size < controls.length) throw invalid("label");
      return { type: "controls", controls, revision: finite(message.revision) };
    }
    case "scalars":
      return { type: "scalars", series: series(message.series) };
    case "inspection":
      return validateInspection(message);
    default:
      throw invalid("type");
  }
}

function control(given: Fields): Control {
  return {
    ...controlForm(given),
    label: label(given.label),
    group: label(given.group),
    shown: given.shown === true,
    value: controlValue(given.value),
    default: controlValue(given.default),
    signature: text(given.signature, STAGE_LIMITS.signatureChars),
  };
}

function controlForm(given: Fields): ControlForm {
  const kind = oneOf(given.kind, ["slider", "select", "checkbox", "action"]);
  if (kind === "select") return { kind, options: list(given.options, STAGE_LIMITS.options).map(label) };
  if (kind !== "slider") return { kind };
  const [low, high, step] = [finite(given.low), finite(given.high), finite(given.step)];
  const log = given.log === true;
  if (low > high || step < 0 || (log && low <= 0)) throw invalid("slider");
  return { kind, low, high, step, log, whole: given.whole === true };
}

function controlValue(value: unknown): ControlValue {
  if (typeof value === "boolean") return value;
  return typeof value === "string" ? label(value) : finite(value);
}

function label(value: unknown): string {
  return text(value, STAGE_LIMITS.labelChars);
}

function series(given: unknown): Series[] {
  let room = 2 * STAGE_LIMITS.batchScalars;
  return list(given, STAGE_LIMITS.batchScalars).map((item) => {
    const { name, source, points: numbers } = fields(item);
    const points = typed(numbers, Float64Array, room);
    room -= points.length;
    if (points.length === 0 || points.length % 2 === 1) throw invalid("series");
    for (let at = 0; at < points.length; at += 2) finite(points[at]);
    return {
      name: clipped(name, STAGE_LIMITS.nameChars),
      source: clipped(source, STAGE_LIMITS.nameChars),
      points,
    };
  });
}

function figure({ id, png, width, title }: Fields): Figure {
  if (!(png instanceof Uint8Array) || png.length > STAGE_LIMITS.figureBytes) throw invalid("figure");
  // A copy, since a small view can hold on to a large buffer.
  const bytes = png.slice();
  const header = new DataView(bytes.buffer);
  if (bytes.length < 24 || !PNG_OPENING.every((word, index) => header.getUint32(4 * index) === word)) {
    throw invalid("figure");
  }
  count(header.getUint32(16), STAGE_LIMITS.figureSide);
  count(header.getUint32(20), STAGE_LIMITS.figureSide);
  if (typeof id !== "number" || typeof width !== "number" || !(width > 0)) throw invalid("figure");
  return {
    type: "figure",
    id,
    png: bytes,
    width: Math.min(width, STAGE_LIMITS.figureSide),
    title: text(title, STAGE_LIMITS.textChars),
  };
}
