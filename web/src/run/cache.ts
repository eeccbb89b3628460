// What the page caches between visits only to save time. Each slot holds one value, so a new one drops the old.
// Nothing here fails: without storage, a visit is like the first.

import { type IDBPDatabase, openDB } from "idb";

const FORMAT_VERSION = 1;
const SLOTS = "slots";
/** Browsers have been known never to answer a request to open a database. */
const READ_TIMEOUT_MS = 5000;

type Slot = "runtime" | "signatures";

export interface Cached<Value> {
  /** All that the value depends on. */
  key: string;
  value: Value;
}

export function readCache<Value>(slot: Slot): Promise<Cached<Value> | undefined> {
  return new Promise((resolve) => {
    setTimeout(resolve, READ_TIMEOUT_MS);
    withDatabase((database) => database.get(SLOTS, slot)).then((record) =>
      resolve(record?.version === FORMAT_VERSION ? record : undefined),
    );
  });
}

export async function writeCache<Value>(slot: Slot, cached: Cached<Value>): Promise<void> {
  await withDatabase((database) => database.put(SLOTS, { version: FORMAT_VERSION, ...cached }, slot));
}

export async function clearCache(slot: Slot): Promise<void> {
  await withDatabase((database) => database.delete(SLOTS, slot));
}

async function withDatabase<Result>(
  use: (database: IDBPDatabase) => Promise<Result>,
): Promise<Result | undefined> {
  let database: IDBPDatabase | undefined;
  try {
    database = await openDB("torchyard-startup", 1, {
      upgrade: (created) => void created.createObjectStore(SLOTS),
    });
    return await use(database);
  } catch {
    return undefined;
  } finally {
    database?.close();
  }
}
