// A run as the server keeps it (docs/reference/rest.md): a summary, which is JSON, and a content, which is gzip of
// a line of JSON and then all the lines' points.

import * as v from "valibot";
import { gunzip, gzip } from "../../lib/bytes.ts";
import type { ListedKeptRun } from "../../protocol/rest.ts";
import { finite, oneOf, parse } from "../../protocol/schema.ts";
import { type Content, FORMAT_VERSION, type Header } from "./store.ts";

const MAX_UNPACKED_BYTES = 256 * 2 ** 20;
const NEWLINE = 10;

/** JSON has no NaN or infinity, so these are texts. */
const spelt = v.pipe(v.string(), v.transform(Number));
const Point = v.tuple([spelt, spelt]);
const series = { name: v.string(), source: v.string() };

const Summary = v.object({
  version: v.literal(FORMAT_VERSION),
  number: finite,
  began: finite,
  origin: v.optional(v.object({ number: finite, step: finite })),
  cell: v.string(),
  settings: v.array(
    v.object({
      kind: oneOf(["control", "optimizer", "argument", "constant", "code"]),
      name: v.string(),
      value: v.string(),
    }),
  ),
  controls: v.array(v.tuple([v.string(), v.union([v.boolean(), v.string(), finite])])),
  results: v.array(v.object({ ...series, last: Point, least: Point, most: Point })),
  bytes: finite,
});

const Index = v.object({
  lines: v.array(v.object({ ...series, restart: finite, isLatest: v.boolean(), length: finite })),
  code: v.object({
    entry: v.string(),
    args: v.array(v.string()),
    files: v.array(v.object({ path: v.string(), content: v.string() })),
  }),
});

export function summaryOf(header: Header): string {
  const { version, number, began, origin, cell, settings, bytes } = header;
  const results = header.results.map(({ last, least, most, ...named }) => {
    return { ...named, last: last.map(String), least: least.map(String), most: most.map(String) };
  });
  const controls = [...header.controls];
  return JSON.stringify({ version, number, began, origin, cell, settings, controls, results, bytes });
}

/** There is none for a run in a format that this page does not know. */
export function headerOf({ id, sequence, name, tick, summary }: ListedKeptRun): Header | undefined {
  try {
    const { origin, controls, ...fields } = parse(Summary, JSON.parse(summary));
    const state = { id, sequence, sent: sequence, isHeld: false };
    return { ...fields, ...state, name, tick: tick ?? undefined, origin, controls: new Map(controls) };
  } catch {
    return undefined;
  }
}

export function packed({ lines, code }: Content): Promise<Uint8Array> {
  const index = { lines: lines.map(({ points, ...line }) => ({ ...line, length: points.length / 2 })), code };
  const points = lines.map(({ points }) => points as Float64Array<ArrayBuffer>);
  return gzip(new Blob([JSON.stringify(index), "\n", ...points]));
}

export async function unpacked(content: Blob): Promise<Content> {
  const bytes = await gunzip(content, MAX_UNPACKED_BYTES);
  if (!bytes) throw new Error("The run is too large.");
  const end = bytes.indexOf(NEWLINE);
  const index = v.parse(Index, JSON.parse(new TextDecoder().decode(bytes.subarray(0, end))));
  const points = new Float64Array(bytes.slice(end + 1).buffer);
  let at = 0;
  const lines = index.lines.map(({ length, ...line }) => {
    at += 2 * length;
    return { ...line, points: points.subarray(at - 2 * length, at) };
  });
  return { lines, code: index.code };
}
