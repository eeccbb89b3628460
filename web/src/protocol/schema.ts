// The parts from which the schemas of untrusted data are made. A schema gives both the check and the type, and
// what it gives back is a copy with no other fields. Each failure's message is one word for what was wrong.

import * as v from "valibot";

export type Of<Schema extends v.GenericSchema> = v.InferOutput<Schema>;

export class Invalid extends Error {
  constructor(readonly part: string) {
    super(`The script sent the page a message with an invalid ${part}.`);
  }
}

/** Stops at the first fault, so that a hostile message costs no more than a sound one. */
export function parse<Schema extends v.GenericSchema>(schema: Schema, data: unknown): Of<Schema> {
  const result = v.safeParse(schema, data, { abortEarly: true, message: "form" });
  if (!result.success) throw new Invalid(result.issues[0].message);
  return result.output;
}

/** Anything but true is false. */
export const flag = v.fallback(v.boolean(), false);

export const finite = v.custom<number>(Number.isFinite, "number");

/** Unlike valibot's own, it lets NaN pass. */
export const anyNumber = v.custom<number>((value) => typeof value === "number", "number");

export const oneOf = <const Words extends readonly string[]>(words: Words) => v.picklist(words, "kind");

export const text = (most: number) => v.pipe(v.string("text"), v.maxLength(most, "text"));

/** Text of any length, cut to `most`. */
export const clipped = (most: number) =>
  v.pipe(
    v.string("text"),
    v.transform((whole) => whole.slice(0, most)),
  );

/** A limit on the lengths of one field of a list's items, added up. */
interface Budget {
  field: string;
  total: number;
  part: string;
}

/** Its length and its budget are checked before any item is, since all the items could be one large object. */
export const list = <Item extends v.GenericSchema>(item: Item, most: number, budget?: Budget) =>
  v.pipe(
    v.custom<unknown[]>((value) => Array.isArray(value) && value.length <= most, "list"),
    v.check((items) => !budget || isWithin(budget, items), budget?.part),
    v.array(item as v.GenericSchema<unknown, Of<Item>>),
  );

function isWithin({ field, total }: Budget, items: unknown[]): boolean {
  let room = total;
  return items.every((item) => {
    const length: unknown = Object(item)[field]?.length;
    if (typeof length === "number") room -= length;
    return room >= 0;
  });
}

export type Numbers = Uint8Array | Uint16Array | Uint32Array | Float32Array | Float64Array;

/** A view of part of a buffer is copied, since it could hold on to a large one. */
export function compact<Array extends Numbers>(array: Array): Array {
  return array.byteLength === array.buffer.byteLength ? array : (array.slice() as Array);
}

export const numbers = <Array extends Numbers>(kind: new (length: number) => Array, most: number) =>
  v.pipe(
    v.custom<Array>((value) => value instanceof kind && value.length <= most, "array"),
    v.transform(compact),
  );

/** Always a copy. */
export const bytes = (most: number, part: string) =>
  v.pipe(
    v.custom<Uint8Array>((value) => value instanceof Uint8Array && value.length <= most, part),
    v.transform((given) => given.slice()),
  );
