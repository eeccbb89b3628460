// One person's entries in IndexedDB, in format 3. (Formats 1 and 2, in ../database.ts, belong to nobody.)
//
// A header under [person, id] holds all but the files' contents, which lie under [person, id, key]. A version
// of a file has one key, so a keystroke writes one file, and the project and its base share what they can.

import { signal } from "@preact/signals";
import type { DBSchema } from "idb";
import { randomId } from "../../lib/ids.ts";
import type { FileContent, ProjectFile } from "../../protocol/sandbox.ts";
import { connector, whole } from "../connection.ts";
import type { Project, ProjectSummary } from "../project.ts";
import { type Changed, type Entry, isUnsaved, type Snapshot } from "./entry.ts";

const FORMAT_VERSION = 3;

export interface Summary extends ProjectSummary {
  isUnsaved: boolean;
  revision: string | undefined;
}

type Outline = Omit<Project, "files"> & { files: { path: string; key: string }[] };

interface Header extends Omit<Entry, "project" | "base"> {
  version: number;
  /** Changes with every write. */
  stamp: string;
  summary: Summary;
  project: Outline;
  base: (Omit<Snapshot, "project"> & { project: Outline }) | null;
}

interface Schema extends DBSchema {
  headers: { key: string[]; value: Header };
  contents: { key: string[]; value: FileContent };
}

type Change = (entry: Entry | undefined) => Changed;
type Outcome = Changed & { isWritten: boolean };

const database = connector<Schema>("torchyard-cache", (created) => {
  created.createObjectStore("headers");
  created.createObjectStore("contents");
});

const keys = new WeakMap<ProjectFile, string>();

export class Cache {
  readonly summaries = signal<ReadonlyMap<string, Summary>>(new Map());
  /** Why IndexedDB failed, for each entry that has lived in this tab's memory alone since then. */
  readonly detached = new Map<string, unknown>();
  /** Entries as this tab last read or wrote them. */
  private readonly known = new Map<string, { entry: Entry; stamp: string }>();
  private isClosed = false;
  private turn: Promise<unknown> = Promise.resolve();

  constructor(private readonly person: string) {}

  peek(id: string): Entry | undefined {
    return this.known.get(id)?.entry;
  }

  /** Frees the memory of an entry that is not needed for now. */
  release(id: string): void {
    if (!this.detached.has(id)) this.known.delete(id);
  }

  /** From now on nothing is read or written. */
  close(): void {
    this.isClosed = true;
    this.known.clear();
    this.summaries.value = new Map();
  }

  /** Catches up with what other tabs have done to one entry's summary, or to all. */
  async refresh(id?: string): Promise<void> {
    const range = id === undefined ? under(this.person) : [this.person, id];
    const headers = await database()
      .then((opened) => opened.getAll("headers", range))
      .catch(() => undefined);
    if (!headers || this.isClosed) return;
    const kept = [...this.summaries.value].filter(
      ([each]) => this.detached.has(each) || (id !== undefined && each !== id),
    );
    const read = headers.filter(({ version }) => version === FORMAT_VERSION).map(({ summary }) => summary);
    this.summaries.value = new Map([...read.map((summary) => [summary.id, summary] as const), ...kept]);
  }

  update(id: string, change: Change): Promise<Outcome> {
    const outcome = this.turn.then(() => this.apply(id, change));
    this.turn = outcome.catch(() => {});
    return outcome;
  }

  /** A full or forbidden IndexedDB must not keep work from the server, so the entry then goes on in memory. */
  private async apply(id: string, change: Change): Promise<Outcome> {
    if (!this.detached.has(id)) {
      try {
        return await this.transact(id, change);
      } catch (error) {
        if (this.isClosed) throw error;
        const entry = this.peek(id);
        // The stored entry keeps its writer, and no two may share one.
        if (entry) this.remember(id, { ...entry, writer: randomId() }, "");
        this.detached.set(id, error);
      }
    }
    this.checkIsOpen();
    const changed = change(this.peek(id));
    this.remember(id, changed.entry, "");
    return { ...changed, isWritten: false };
  }

  private async transact(id: string, change: Change): Promise<Outcome> {
    const opened = await database();
    this.checkIsOpen();
    const transaction = opened.transaction(["headers", "contents"], "readwrite");
    const [headers, contents] = [transaction.objectStore("headers"), transaction.objectStore("contents")];
    const place = [this.person, id];

    const read = async (header: Header): Promise<Entry> => {
      if (header.version !== FORMAT_VERSION) throw new Error("A later Torchyard has stored this project.");
      const known = this.known.get(id);
      if (known?.stamp === header.stamp) return known.entry;
      const files = filesOf(known?.entry);
      const unread = [...keysOf(header)].filter(([key]) => !files.has(key));
      for (const [key, path] of unread) {
        const file = { path, content: (await contents.get([...place, key])) as FileContent };
        keys.set(file, key);
        files.set(key, file);
      }
      const entry = entryOf(header, files);
      this.remember(id, entry, header.stamp);
      return entry;
    };

    const { stamp, ...outcome } = await whole(transaction, async () => {
      const header = await headers.get(place);
      const before = header && (await read(header));
      const changed = change(before);
      if (changed.entry === before) return { ...changed, isWritten: false, stamp: header?.stamp ?? "" };
      const [old, files, stamp] = [keysOf(header), filesOf(changed.entry), randomId()];
      for (const [key, { content }] of files) if (!old.has(key)) await contents.put(content, [...place, key]);
      for (const key of old.keys()) if (!files.has(key)) await contents.delete([...place, key]);
      await (changed.entry ? headers.put(headerOf(changed.entry, stamp), place) : headers.delete(place));
      return { ...changed, isWritten: true, stamp };
    });
    this.checkIsOpen();
    this.remember(id, outcome.entry, stamp);
    return outcome;
  }

  private remember(id: string, entry: Entry | undefined, stamp: string): void {
    if (entry) this.known.set(id, { entry, stamp });
    else this.known.delete(id);
    const summaries = new Map(this.summaries.peek());
    if (entry) summaries.set(id, summaryOf(entry));
    else summaries.delete(id);
    this.summaries.value = summaries;
  }

  private checkIsOpen(): void {
    if (this.isClosed) throw new Error("You have been signed out.");
  }
}

export async function eraseCache(person: string, { keepUnsaved }: { keepUnsaved: boolean }): Promise<void> {
  const transaction = (await database()).transaction(["headers", "contents"], "readwrite");
  const [headers, contents] = [transaction.objectStore("headers"), transaction.objectStore("contents")];
  await whole(transaction, async () => {
    for (const { summary } of await headers.getAll(under(person))) {
      if (keepUnsaved && summary.isUnsaved) continue;
      await headers.delete([person, summary.id]);
      await contents.delete(under(person, summary.id));
    }
  });
}

/** An array sorts after every string. */
function under(...start: string[]): IDBKeyRange {
  return IDBKeyRange.bound(start, [...start, []]);
}

function keyOf(file: ProjectFile): string {
  const key = keys.get(file) ?? randomId();
  keys.set(file, key);
  return key;
}

/** By key. */
function filesOf(entry: Entry | undefined): Map<string, ProjectFile> {
  const files = [...(entry?.project.files ?? []), ...(entry?.base?.project.files ?? [])];
  return new Map(files.map((file) => [keyOf(file), file]));
}

/** Each with its file's path. */
function keysOf(header: Header | undefined): Map<string, string> {
  const files = [...(header?.project.files ?? []), ...(header?.base?.project.files ?? [])];
  return new Map(files.map(({ key, path }) => [key, path]));
}

function summaryOf(entry: Entry): Summary {
  const { project, base, editedAt } = entry;
  const unsaved = isUnsaved(entry);
  const savedAt = base && !unsaved ? base.saved * 1000 : editedAt;
  return { id: project.id, name: project.name, savedAt, isUnsaved: unsaved, revision: base?.revision };
}

function headerOf(entry: Entry, stamp: string): Header {
  const outlineOf = (project: Project): Outline => ({
    ...project,
    files: project.files.map((file) => ({ path: file.path, key: keyOf(file) })),
  });
  const base = entry.base && { ...entry.base, project: outlineOf(entry.base.project) };
  const summary = summaryOf(entry);
  return { ...entry, version: FORMAT_VERSION, stamp, summary, project: outlineOf(entry.project), base };
}

function entryOf(header: Header, files: ReadonlyMap<string, ProjectFile>): Entry {
  const { version: _version, stamp: _stamp, summary: _summary, project, base, ...rest } = header;
  const projectOf = (outline: Outline): Project => ({
    ...outline,
    files: outline.files.flatMap(({ key }) => files.get(key) ?? []),
  });
  return {
    ...rest,
    project: projectOf(project),
    base: base && { ...base, project: projectOf(base.project) },
  };
}
