// Messages come from a script or from a recording, and neither is trusted. Only what passes here reaches the stage.

import { count, type Fields, fields, invalid, list, text } from "../checks.ts";
import { type Drawing, type Figure, NUMBERS_PER_SHAPE, STAGE_LIMITS, type StageMessage } from "./messages.ts";

/** A PNG's signature and the start of its header, which its width and height follow. */
const PNG_OPENING = [0x89504e47, 0x0d0a1a0a, 13, 0x49484452];

/** Gives a message made only of checked parts, or throws. */
export function validateStageMessage(data: unknown): StageMessage {
  const message = fields(data);
  switch (message.type) {
    case "drawing":
      return drawing(message);
    case "figure":
      return figure(message);
    default:
      throw invalid("type");
  }
}

function drawing(message: Fields): Drawing {
  const colors = list(message.colors, STAGE_LIMITS.batchShapes).map((color) =>
    text(color, STAGE_LIMITS.colorChars),
  );
  const texts = list(message.texts, STAGE_LIMITS.batchShapes).map((label) =>
    text(label, STAGE_LIMITS.textChars),
  );
  const { numbers } = message;
  if (!(numbers instanceof Float64Array)) throw invalid("drawing");
  if (numbers.length !== colors.length * NUMBERS_PER_SHAPE || texts.length !== colors.length) {
    throw invalid("drawing");
  }
  const width = count(message.width, STAGE_LIMITS.canvasSide);
  const height = count(message.height, STAGE_LIMITS.canvasSide);
  return { type: "drawing", width, height, numbers, colors, texts };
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
