// The kept files: in this tab, and in IndexedDB for later visits. Those that were used longest ago make room.
// Nothing here fails. Without storage, the files last as long as the tab.

import { type DBSchema, type IDBPDatabase, openDB } from "idb";
import { PACKAGE_LIMITS } from "../../protocol/packages.ts";

const DATABASE = "torchyard-packages";
const FORMAT_VERSION = 1;
/** Browsers have been known never to answer a request to open a database. */
const LOAD_TIMEOUT_MS = 2000;
/** The rest of the browser's quota is left for projects. */
const QUOTA_SHARE = 0.5;

export interface Use {
  name: string;
  size: number;
  usedAt: number;
}

/** Uses lie apart, since to write a record again is to copy its blob. */
interface Schema extends DBSchema {
  files: { key: string; value: Blob };
  uses: { key: string; value: Use };
}

export class PackageStore {
  /** Resolves when what earlier visits kept is here, or has been waited for long enough. */
  readonly loaded: Promise<unknown>;
  private readonly entries = new Map<string, Use & { file: Blob }>();

  constructor() {
    const timeout = new Promise((resolve) => setTimeout(resolve, LOAD_TIMEOUT_MS));
    this.loaded = Promise.race([withDatabase((database) => this.load(database)), timeout]);
  }

  get(name: string): Blob | undefined {
    return this.entries.get(name)?.file;
  }

  all(): Record<string, Blob> {
    return Object.fromEntries(Array.from(this.entries.values(), ({ name, file }) => [name, file]));
  }

  put(name: string, file: Blob): void {
    const use = { name, size: file.size, usedAt: Date.now() };
    this.entries.set(name, { ...use, file });
    for (const each of surplus([...this.entries.values()], PACKAGE_LIMITS.keptBytes))
      this.entries.delete(each);
    void withDatabase(async (database) => {
      const room = await roomFor(await database.getAll("uses"));
      const transaction = database.transaction(["files", "uses"], "readwrite");
      const [files, uses] = [transaction.objectStore("files"), transaction.objectStore("uses")];
      const write = async () => {
        const others = (await uses.getAll()).filter((each) => each.name !== name);
        const dropped = surplus([use, ...others], room);
        await Promise.all([
          ...dropped.flatMap((each) => [files.delete(each), uses.delete(each)]),
          ...(dropped.includes(name) ? [] : [files.put(file, name), uses.put(use)]),
        ]);
      };
      await Promise.all([write(), transaction.done]);
    });
  }

  noteUse(names: readonly string[]): void {
    const entries = names.flatMap((name) => this.entries.get(name) ?? []);
    if (entries.length === 0) return;
    const usedAt = Date.now();
    for (const entry of entries) entry.usedAt = usedAt;
    void withDatabase(async (database) => {
      const { store, done } = database.transaction("uses", "readwrite");
      const renewals = entries.map(async ({ name }) => {
        const use = await store.get(name); // another tab may have dropped it
        if (use) await store.put({ ...use, usedAt });
      });
      await Promise.all([...renewals, done]);
    });
  }

  private async load(database: IDBPDatabase<Schema>): Promise<void> {
    const transaction = database.transaction(["files", "uses"]);
    const reads = (await transaction.objectStore("uses").getAll()).map(async (use) => {
      const file = await transaction.objectStore("files").get(use.name);
      if (file instanceof Blob && !this.entries.has(use.name)) this.entries.set(use.name, { ...use, file });
    });
    await Promise.all(reads);
  }
}

/** The names that must go, so that the others fit in `room` bytes. */
export function surplus(uses: readonly Use[], room: number): string[] {
  let [bytes, files] = [0, 0];
  const dropped: string[] = [];
  for (const { name, size } of uses.toSorted((one, other) => other.usedAt - one.usedAt)) {
    if (bytes + size > room || files === PACKAGE_LIMITS.keptFiles) dropped.push(name);
    else [bytes, files] = [bytes + size, files + 1];
  }
  return dropped;
}

async function roomFor(kept: readonly Use[]): Promise<number> {
  // A page on plain http is not told its quota.
  const { quota = Number.POSITIVE_INFINITY, usage = 0 } = (await navigator.storage?.estimate()) ?? {};
  const ofOthers = Math.max(0, usage - kept.reduce((bytes, { size }) => bytes + size, 0));
  return Math.min(PACKAGE_LIMITS.keptBytes, quota * QUOTA_SHARE - ofOthers);
}

async function withDatabase(use: (database: IDBPDatabase<Schema>) => Promise<void>): Promise<void> {
  let database: IDBPDatabase<Schema> | undefined;
  try {
    database = await openDB<Schema>(DATABASE, FORMAT_VERSION, {
      upgrade(created) {
        created.createObjectStore("files");
        created.createObjectStore("uses", { keyPath: "name" });
      },
    });
    await use(database);
  } catch {
    // It costs a later visit a download.
  } finally {
    database?.close();
  }
}
