// A script can take over its worker and post anything. Only what passes here reaches the rest of the page.

import {
  type Drawing,
  type Failure,
  type Figure,
  type FromSandbox,
  type Learned,
  LIMITS,
  NUMBERS_PER_SHAPE,
  type Output,
  type OutputPiece,
} from "../protocol.ts";

/** A PNG's signature and the start of its header, which its width and height follow. */
const PNG_OPENING = [0x89504e47, 0x0d0a1a0a, 13, 0x49484452];

type Fields = Record<string, unknown>;

/** Gives a message made only of checked parts, or throws. */
export function validate(data: unknown): FromSandbox {
  const message = fields(data);
  switch (message.type) {
    case "booting":
    case "ready":
    case "prompt":
      return { type: message.type };
    case "output":
      return output(message);
    case "drawing":
      return drawing(message);
    case "figure":
      return figure(message);
    case "status":
      return { type: "status", text: sentence(message.text) };
    case "learned":
      return learned(message);
    case "ended":
      return {
        type: "ended",
        status: typeof message.status === "number" ? message.status : 1,
        failure: message.failure === null ? null : failure(fields(message.failure)),
        connectionLost: message.connectionLost === true,
      };
    case "crashed":
      return { type: "crashed", message: sentence(message.message) };
    default:
      throw invalid("type");
  }
}

/** Counts messages over windows of a second or more, so that a page that was held up is not alarmed. */
export class RateLimit {
  private windowStart = performance.now();
  private left: number = LIMITS.messagesPerSecond;

  count(): void {
    const seconds = (performance.now() - this.windowStart) / 1000;
    if (seconds >= 1) {
      this.windowStart = performance.now();
      this.left = seconds * LIMITS.messagesPerSecond;
    }
    this.left -= 1;
    if (this.left < 0) {
      throw new Error(`The script sent the page more than ${LIMITS.messagesPerSecond} messages a second.`);
    }
  }
}

function output(message: Fields): Output {
  let room: number = LIMITS.outputChars;
  const pieces = list(message.pieces, LIMITS.outputPieces).map((item): OutputPiece => {
    const piece = fields(item);
    const content = text(piece.text, room);
    room -= content.length;
    return { stream: piece.stream === "stderr" ? "stderr" : "stdout", text: content };
  });
  return { type: "output", pieces, skipped: message.skipped === true };
}

function drawing(message: Fields): Drawing {
  const colors = list(message.colors, LIMITS.batchShapes).map((color) => text(color, LIMITS.colorChars));
  const texts = list(message.texts, LIMITS.batchShapes).map((label) => text(label, LIMITS.textChars));
  const { numbers } = message;
  if (!(numbers instanceof Float64Array)) throw invalid("drawing");
  if (numbers.length !== colors.length * NUMBERS_PER_SHAPE || texts.length !== colors.length) {
    throw invalid("drawing");
  }
  const width = count(message.width, LIMITS.canvasSide);
  const height = count(message.height, LIMITS.canvasSide);
  return { type: "drawing", width, height, numbers, colors, texts };
}

function figure({ id, png, width, title }: Fields): Figure {
  if (!(png instanceof Uint8Array) || png.length > LIMITS.figureBytes) throw invalid("figure");
  // A copy, since a small view can hold on to a large buffer.
  const bytes = png.slice();
  const header = new DataView(bytes.buffer);
  if (bytes.length < 24 || !PNG_OPENING.every((word, index) => header.getUint32(4 * index) === word)) {
    throw invalid("figure");
  }
  count(header.getUint32(16), LIMITS.figureSide);
  count(header.getUint32(20), LIMITS.figureSide);
  if (typeof id !== "number" || typeof width !== "number" || !(width > 0)) throw invalid("figure");
  return {
    type: "figure",
    id,
    png: bytes,
    width: Math.min(width, LIMITS.figureSide),
    title: text(title, LIMITS.textChars),
  };
}

function learned({ signatures }: Fields): Learned {
  if (!(signatures instanceof Uint8Array) || signatures.length > LIMITS.signatureBytes) {
    throw invalid("list of signatures");
  }
  return { type: "learned", signatures: signatures.slice() };
}

function failure({ message, file, line }: Fields): Failure {
  return {
    message: sentence(message),
    file: file === null ? null : sentence(file),
    line: Number.isSafeInteger(line) && Number(line) >= 1 ? Number(line) : null,
  };
}

function fields(value: unknown): Fields {
  if (typeof value !== "object" || value === null) throw invalid("form");
  return value as Fields;
}

function list(value: unknown, most: number): unknown[] {
  if (!Array.isArray(value) || value.length > most) throw invalid("list");
  return Array.from(value); // holes become values, which the checks then see
}

function text(value: unknown, most: number): string {
  if (typeof value !== "string" || value.length > most) throw invalid("text");
  return value;
}

function sentence(value: unknown): string {
  return text(value, Number.POSITIVE_INFINITY).slice(0, LIMITS.messageChars);
}

function count(value: unknown, most: number): number {
  if (typeof value !== "number" || !Number.isInteger(value) || value < 1 || value > most)
    throw invalid("size");
  return value;
}

function invalid(part: string): Error {
  return new Error(`The script sent the page a message with an invalid ${part}.`);
}
