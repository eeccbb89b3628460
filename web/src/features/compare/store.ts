// Kept runs in IndexedDB. Each has a header, which is all that the table needs, and apart from it its lines and its
// code, under [person, project, id]. The person is "" for a visitor.

import type { DBSchema } from "idb";
import { connector, whole } from "../../projects/connection.ts";
import { sizeText } from "../../protocol/limits.ts";
import type { Code, KeptRun, Result, RunEdit } from "../../stage/runs/list.ts";

const FORMAT_VERSION = 1;
const MAX_RUNS = 200;
const MAX_BYTES = 200 * 2 ** 20;
const PARTS = ["headers", "lines", "code"] as const;

/** Where a project's runs lie. */
export type Place = [person: string, project: string];
type Key = [...Place, id: string];

export interface Header
  extends Pick<KeptRun, "number" | "name" | "tick" | "began" | "origin" | "cell" | "settings" | "controls"> {
  version: number;
  id: string;
  results: Result[];
  bytes: number;
}

/** `points` has a step, its value, and so on. */
export interface StoredLine {
  name: string;
  source: string;
  restart: number;
  isLatest: boolean;
  points: Float64Array;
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

/** Those of a project, or of all of a person's. Runs in a later format than this page knows are left alone. */
export async function readHeaders(start: Place | [person: string]): Promise<Header[]> {
  const headers = await (await database()).getAll("headers", under(start));
  return headers.filter(({ version }) => version <= FORMAT_VERSION);
}

export async function readLines(key: Key): Promise<StoredLine[]> {
  return (await (await database()).get("lines", key)) ?? [];
}

export async function readCode(key: Key): Promise<Code | undefined> {
  return (await database()).get("code", key);
}

/**
 * A run comes with its `code` only the first time. After that its name and its tick stay as they are, since another
 * tab may have changed them, and a run that has been deleted is not written again. Throws `Full` at a limit.
 */
export async function writeRun(
  place: Place,
  header: Omit<Header, "version">,
  lines: StoredLine[],
  code: Code | undefined,
): Promise<void> {
  const key: Key = [...place, header.id];
  const transaction = await writing();
  await whole(transaction, async () => {
    const all = await transaction.objectStore("headers").getAll(under(place));
    const stored = all.find(({ id }) => id === header.id);
    if (!stored && !code) return;
    const others = all.filter((each) => each !== stored);
    if (!stored && others.length >= MAX_RUNS) throw new Full(`a project keeps up to ${MAX_RUNS} runs`);
    if (others.reduce((sum, { bytes }) => sum + bytes, header.bytes) > MAX_BYTES)
      throw new Full(`a project's runs may take up to ${sizeText(MAX_BYTES)}`);
    const { name, tick } = stored ?? header;
    await transaction.objectStore("headers").put({ ...header, name, tick, version: FORMAT_VERSION }, key);
    await transaction.objectStore("lines").put(lines, key);
    if (code) await transaction.objectStore("code").put(code, key);
  });
}

export async function editRun(key: Key, edit: RunEdit): Promise<void> {
  const transaction = await writing();
  const headers = transaction.objectStore("headers");
  await whole(transaction, async () => {
    const stored = await headers.get(key);
    if (stored) await headers.put({ ...stored, ...edit }, key);
  });
}

/** Each is the start of a key: that of a run, a project or a person. */
export async function deleteRuns(...starts: (readonly string[])[]): Promise<void> {
  const transaction = await writing();
  await whole(transaction, () =>
    Promise.all(
      starts.flatMap((start) => PARTS.map((part) => transaction.objectStore(part).delete(under(start)))),
    ),
  );
}

/** From one project or person to another. With `keeps`, the first has them too. */
export async function moveRuns(from: readonly string[], to: readonly string[], keeps = false): Promise<void> {
  const transaction = await writing();
  await whole(transaction, async () => {
    for (const part of PARTS) {
      const store = transaction.objectStore(part);
      for (const key of await store.getAllKeys(under(from))) {
        const value = await store.get(key);
        if (value) await store.put(value, [...to, ...key.slice(from.length)] as Key);
      }
      if (!keeps) await store.delete(under(from));
    }
  });
}
