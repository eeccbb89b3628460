// The user's projects in IndexedDB. A write never replaces something that its writer has not seen.

import { type DBSchema, type IDBPDatabase, openDB } from "idb";
import { randomId } from "../util.ts";
import type { Project, ProjectSummary } from "./project.ts";

const FORMAT_VERSION = 1;

/** One opening of a project in one tab. */
export interface Writer {
  id: string;
  /** The revision that it opened, or null for a project that was not stored. */
  opened: string | null;
}

interface Header extends ProjectSummary {
  version: number;
  revision: string;
  writer: string;
}

// Headers lie apart, so that listing the projects reads none of their files.
interface Schema extends DBSchema {
  headers: { key: string; value: Header };
  contents: { key: string; value: Pick<Project, "entry" | "files"> };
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
  return headers.filter((header) => header.version === FORMAT_VERSION).sort((a, b) => b.savedAt - a.savedAt);
}

export async function loadProject(id: string): Promise<{ project: Project; revision: string } | undefined> {
  const transaction = (await database()).transaction(["headers", "contents"]);
  const header = await transaction.objectStore("headers").get(id);
  const content = await transaction.objectStore("contents").get(id);
  if (header?.version !== FORMAT_VERSION || !content) return undefined;
  return { project: { id, name: header.name, example: null, ...content }, revision: header.revision };
}

/** Stores a project, or gives false if another writer has changed it meanwhile. */
export async function storeProject({ id, name, entry, files }: Project, writer: Writer): Promise<boolean> {
  const transaction = (await database()).transaction(["headers", "contents"], "readwrite");
  const headers = transaction.objectStore("headers");
  const write = async () => {
    const stored = await headers.get(id);
    if (stored && stored.writer !== writer.id && stored.revision !== writer.opened) return false;
    await transaction.objectStore("contents").put({ entry, files }, id);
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
  };
  const [written] = await Promise.all([write(), transaction.done]);
  return written;
}

export async function deleteProject(id: string): Promise<void> {
  const transaction = (await database()).transaction(["headers", "contents"], "readwrite");
  await Promise.all([
    transaction.objectStore("headers").delete(id),
    transaction.objectStore("contents").delete(id),
    transaction.done,
  ]);
}
