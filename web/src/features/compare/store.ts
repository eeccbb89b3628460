// Kept runs in IndexedDB. Each has a header, which is all that the table needs, and apart from it its lines and its
// code, under [person, project, id]. The person is "" for a visitor, whose runs are nowhere else. For anyone else
// this is the cache and the outbox of what the server has.

import type { DBSchema } from "idb";
import { connector, whole } from "../../projects/connection.ts";
import { sizeText } from "../../protocol/limits.ts";
import type { Code, KeptRun, Result, RunEdit } from "../../stage/runs/list.ts";

export const FORMAT_VERSION = 1;
const MAX_RUNS = 200;
const MAX_BYTES = 200 * 2 ** 20;
const PARTS = ["headers", "lines", "code"] as const;

/** Where a project's runs lie. */
export type Place = [person: string, project: string];
export type Key = [...Place, id: string];

interface Summary
  extends Pick<KeptRun, "number" | "name" | "tick" | "began" | "origin" | "cell" | "settings" | "controls"> {
  id: string;
  results: Result[];
  bytes: number;
}

export interface Header extends Summary {
  version: number;
  /** Counts the writes of its lines. `sent` is the last that the server is known to have. */
  sequence: number;
  sent: number;
  /** This browser made it, and has its lines and its code. */
  isHeld: boolean;
  /** These three are what the server has yet to hear. `from` is the project that it may still have the run in. */
  edit?: RunEdit;
  from?: string;
  isDeleted?: boolean;
}

/** `points` has a step, its value, and so on. */
export interface StoredLine {
  name: string;
  source: string;
  restart: number;
  isLatest: boolean;
  points: Float64Array;
}

export interface Content {
  lines: StoredLine[];
  code: Code;
}

interface Schema extends DBSchema {
  headers: { key: Key; value: Header };
  lines: { key: Key; value: StoredLine[] };
  code: { key: Key; value: Code };
}

export class Full extends Error {}

const database = connector<Schema>("torchyard-runs", (created) => {
  for (const part of PARTS) created.createObjectStore(part);
});

/** An array sorts after every string. */
const under = (start: readonly string[]) => IDBKeyRange.bound(start, [...start, []]);
const writing = async () => (await database()).transaction(PARTS, "readwrite");

/** One thing at a time, across projects too, so that a read sees every write that was asked for before it. */
let queue: Promise<unknown> = Promise.resolve();

export function inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
  const done = queue.then(work);
  queue = done.catch(() => {});
  return done;
}

export const hasUnsentLines = ({ sequence, sent, isHeld, isDeleted }: Header) =>
  isHeld && !isDeleted && sent < sequence;

export const isUnsent = (header: Header) =>
  hasUnsentLines(header) || Boolean(header.edit || header.from || header.isDeleted);

/** Those of a project, or of all of a person's. Runs in a later format than this page knows are left alone. */
export async function readHeaders(start: Place | [person: string]): Promise<{ key: Key; header: Header }[]> {
  const { store } = (await database()).transaction("headers");
  const [keys, headers] = await Promise.all([store.getAllKeys(under(start)), store.getAll(under(start))]);
  const all = headers.map((header, at) => ({ key: keys[at] as Key, header }));
  return all.filter(({ header }) => header.version <= FORMAT_VERSION);
}

/** The content is missing unless this browser made the run. */
export async function readRun(key: Key): Promise<{ header?: Header; content?: Content }> {
  const transaction = (await database()).transaction(PARTS);
  const header = await transaction.objectStore("headers").get(key);
  const lines = await transaction.objectStore("lines").get(key);
  const code = await transaction.objectStore("code").get(key);
  return { header, content: lines && code && { lines, code } };
}

/**
 * A run comes with its `code` only the first time. After that its name and its tick stay as they are, since another
 * tab may have changed them, and a run that has been deleted is not written again. Throws `Full` at a limit.
 */
export async function writeRun(
  place: Place,
  summary: Summary,
  lines: StoredLine[],
  code: Code | undefined,
): Promise<void> {
  const key: Key = [...place, summary.id];
  const transaction = await writing();
  await whole(transaction, async () => {
    const headers = transaction.objectStore("headers");
    const all = (await headers.getAll(under(place))).filter(({ isDeleted }) => !isDeleted);
    const stored = all.find(({ id }) => id === summary.id);
    if (!stored && !code) return;
    const others = all.filter((each) => each !== stored);
    if (!stored && others.length >= MAX_RUNS) throw new Full(`a project keeps up to ${MAX_RUNS} runs`);
    if (others.reduce((sum, { bytes }) => sum + bytes, summary.bytes) > MAX_BYTES)
      throw new Full(`a project's runs may take up to ${sizeText(MAX_BYTES)}`);
    const { name, tick } = stored ?? summary;
    const state = { version: FORMAT_VERSION, sequence: (stored?.sequence ?? 0) + 1, isHeld: true };
    await headers.put({ sent: 0, ...stored, ...summary, name, tick, ...state }, key);
    await transaction.objectStore("lines").put(lines, key);
    if (code) await transaction.objectStore("code").put(code, key);
  });
}

/** Gives the header that the run is to have, or nothing if it is to go. */
export type Change = (header: Header | undefined) => Header | undefined;

export async function changeRuns(changes: readonly (readonly [Key, Change])[]): Promise<void> {
  const transaction = await writing();
  const headers = transaction.objectStore("headers");
  await whole(transaction, async () => {
    for (const [key, change] of changes) {
      const stored = await headers.get(key);
      const header = change(stored);
      if (header === stored) continue;
      await (header ? headers.put(header, key) : headers.delete(key));
      if (header?.isHeld) continue;
      await transaction.objectStore("lines").delete(key);
      await transaction.objectStore("code").delete(key);
    }
  });
}

export function editRun(key: Key, edit: RunEdit): Promise<void> {
  return changeRuns([[key, (run) => run && { ...run, ...edit, edit: { ...run.edit, ...edit } }]]);
}

/** A person's run leaves its header, until the server has heard. */
export function deleteRuns(keys: readonly Key[]): Promise<void> {
  const deleted: Change = (run) => run && { ...run, isHeld: false, isDeleted: true };
  return changeRuns(keys.map((key) => [key, key[0] ? deleted : () => undefined]));
}

/** From this browser only. Each is the start of a key: that of a project or a person. */
export async function eraseRuns(...starts: (readonly string[])[]): Promise<void> {
  const transaction = await writing();
  await whole(transaction, () =>
    Promise.all(
      starts.flatMap((start) => PARTS.map((part) => transaction.objectStore(part).delete(under(start)))),
    ),
  );
}

/** With `keeps`, the first place has them too. */
export async function moveRuns(from: Place, to: Place, keeps = false): Promise<void> {
  const moved = (header: Header): Header =>
    from[0] === to[0] && to[0]
      ? { ...header, from: header.from ?? from[1] }
      : { ...header, sent: 0, from: undefined };
  const transaction = await writing();
  await whole(transaction, async () => {
    for (const part of PARTS) {
      const store = transaction.objectStore(part);
      for (const key of await store.getAllKeys(under(from))) {
        const value = await store.get(key);
        if (value) await store.put(part === "headers" ? moved(value as Header) : value, [...to, key[2]]);
      }
      if (!keeps) await store.delete(under(from));
    }
  });
}
