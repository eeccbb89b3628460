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
