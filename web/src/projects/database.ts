// The user's projects in IndexedDB. A write never replaces something that its writer has not seen.
//
// A project is a header, an outline under its id, and each file's content under [id, path], so a keystroke
// writes one file. Format 1 kept the contents inside the outline; such a project is rewritten when next saved.

import { type DBSchema, type IDBPDatabase, openDB } from "idb";
import { randomId } from "../lib/ids.ts";
import type { FileContent, ProjectFile } from "../protocol/sandbox.ts";
import { PROJECT_DEFAULTS, type Project, type ProjectSummary } from "./project.ts";

const FORMAT_VERSION = 2;

/** One opening of a project in one tab. */
export interface Writer {
  id: string;
  /** The revision that it opened, or null for a project that was not stored. */
  opened: string | null;
}

export interface Stored {
  project: Project;
  revision: string;
}

interface Header extends ProjectSummary {
  version: number;
  revision: string;
  writer: string;
}

type Outline = Pick<Project, "entry" | "args" | "origin" | "folders"> & { paths: string[] };
type FirstFormat = Pick<Project, "entry" | "files">;

// Headers lie apart, so that listing the projects reads none of their files.
interface Schema extends DBSchema {
  headers: { key: string; value: Header };
  contents: { key: string | [string, string]; value: Outline | FirstFormat | FileContent };
}

let connection: Promise<IDBPDatabase<Schema>> | undefined;

async function database(): Promise<IDBPDatabase<Schema>> {
  const forgetConnection = () => {
    connection?.then((old) => old.close()).catch(() => {});
    connection = undefined;
  };
  connection ??= openDB<Schema>("torchyard", 1, {
    upgrade(created) {
      created.createObjectStore("headers", { keyPath: "id" });
      created.createObjectStore("contents");
    },
    blocking: forgetConnection,
    terminated: forgetConnection,
  });
  connection.catch(forgetConnection);
  return connection;
}

/** Newest first. Projects in a later format than this page knows are left alone. */
export async function listProjects(): Promise<ProjectSummary[]> {
  const headers = await (await database()).getAll("headers");
  return headers.filter((header) => header.version <= FORMAT_VERSION).sort((a, b) => b.savedAt - a.savedAt);
}

export async function loadProject(id: string): Promise<Stored | undefined> {
  const transaction = (await database()).transaction(["headers", "contents"]);
  const contents = transaction.objectStore("contents");
  const header = await transaction.objectStore("headers").get(id);
  const outline = (await contents.get(id)) as Outline | FirstFormat | undefined;
  if (!header || header.version > FORMAT_VERSION || !outline) return undefined;

  async function withContents({ paths, ...rest }: Outline) {
    const read = async (path: string) => ({ path, content: (await contents.get([id, path])) as FileContent });
    return { ...rest, files: await Promise.all(paths.map(read)) };
  }
  const fields = "files" in outline ? outline : await withContents(outline);
  return { project: { ...PROJECT_DEFAULTS, ...fields, id, name: header.name }, revision: header.revision };
}

/** Stores a project, or gives false if another writer has changed it meanwhile. `before` is what this
 * writer last loaded or stored, and need not be written again. */
export async function storeProject(
  project: Project,
  writer: Writer,
  before: readonly ProjectFile[],
): Promise<boolean> {
  const { id, name, entry, args, origin, folders, files } = project;
  const transaction = (await database()).transaction(["headers", "contents"], "readwrite");
  const headers = transaction.objectStore("headers");
  const contents = transaction.objectStore("contents");

  async function write(): Promise<boolean> {
    const stored = await headers.get(id);
    if (stored && stored.writer !== writer.id && stored.revision !== writer.opened) return false;
    const isKnown = stored?.version === FORMAT_VERSION && before.length > 0;
    if (!isKnown) await contents.delete(filesOf(id));
    const old = new Map(isKnown ? before.map(({ path, content }) => [path, content]) : []);
    for (const { path, content } of files) {
      if (old.get(path) !== content) await contents.put(content, [id, path]);
      old.delete(path);
    }
    for (const path of old.keys()) await contents.delete([id, path]);
    await contents.put({ entry, args, origin, folders, paths: files.map(({ path }) => path) }, id);
    const revision = randomId();
    await headers.put({
      version: FORMAT_VERSION,
      id,
      name,
      savedAt: Date.now(),
      revision,
      writer: writer.id,
    });
    return true;
  }

  // A request that throws leaves its transaction open, and half a project must not be committed.
  function undo(error: unknown): never {
    if (!transaction.error) transaction.abort();
    throw error;
  }
  const [written] = await Promise.all([write().catch(undo), transaction.done]);
  return written;
}

export async function deleteProject(id: string): Promise<void> {
  const transaction = (await database()).transaction(["headers", "contents"], "readwrite");
  await Promise.all([
    transaction.objectStore("headers").delete(id),
    transaction.objectStore("contents").delete(id),
    transaction.objectStore("contents").delete(filesOf(id)),
    transaction.done,
  ]);
}

/** An array sorts after every string. */
function filesOf(id: string): IDBKeyRange {
  return IDBKeyRange.bound([id], [id, []]);
}
