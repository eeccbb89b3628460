// The parts from which validators of untrusted messages are made. Each gives its value back, or throws.

export type Fields = Record<string, unknown>;

export function fields(value: unknown): Fields {
  if (typeof value !== "object" || value === null) throw invalid("form");
  return value as Fields;
}

export function list(value: unknown, most: number): unknown[] {
  if (!Array.isArray(value) || value.length > most) throw invalid("list");
  return Array.from(value); // holes become values, which the checks then see
}

export function text(value: unknown, most: number): string {
  if (typeof value !== "string" || value.length > most) throw invalid("text");
  return value;
}

export function count(value: unknown, most: number): number {
  if (typeof value !== "number" || !Number.isInteger(value) || value < 1 || value > most)
    throw invalid("size");
  return value;
}

export function invalid(part: string): Error {
  return new Error(`The script sent the page a message with an invalid ${part}.`);
}

/** Text of any length, cut to `most`. */
export function clipped(value: unknown, most: number): string {
  return text(value, Number.POSITIVE_INFINITY).slice(0, most);
}

export function finite(value: unknown): number {
  if (typeof value !== "number" || !Number.isFinite(value)) throw invalid("number");
  return value;
}

export function oneOf<const Word extends string>(value: unknown, words: readonly Word[]): Word {
  if (!words.includes(value as Word)) throw invalid("kind");
  return value as Word;
}

/** A view of part of a buffer is copied, since it could hold on to a large one. */
export function typed<Numbers extends Uint8Array | Uint16Array | Uint32Array | Float32Array | Float64Array>(
  value: unknown,
  kind: new (length: number) => Numbers,
  most: number,
): Numbers {
  if (!(value instanceof kind) || value.length > most) throw invalid("array");
  return value.byteLength === value.buffer.byteLength ? value : (value.slice() as Numbers);
}
