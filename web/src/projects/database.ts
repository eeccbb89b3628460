// The projects that only this browser has: a visitor's, and those from before they were kept on the server.
// A write never replaces something that its writer has not seen.
//
// A project is a header, an outline under its id, and each file's content under [id, path], so a keystroke
// writes one file. Format 1 kept the contents inside the outline; such a project is rewritten when next saved.
// Before format 3, the copy of a link could not be told from a project that its user began.

import type { DBSchema } from "idb";
import { randomId } from "../lib/ids.ts";
import type { FileContent, ProjectFile } from "../protocol/sandbox.ts";
import { connector, whole } from "./connection.ts";
import { BORROWED, PROJECT_DEFAULTS, type Project, type ProjectSummary, studentOf } from "./project.ts";

const FORMAT_VERSION = 3;

/** One opening of a project in one tab. */
export interface Writer {
  id: string;
  /** The revision that it opened, or null for a project that was not stored. */
  opened: string | null;
}

export interface Stored {
  project: Project;
  revision: string;
  savedAt: number;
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

const database = connector<Schema>("torchyard", (created) => {
  created.createObjectStore("headers", { keyPath: "id" });
  created.createObjectStore("contents");
});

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
  const { name, revision, savedAt } = header;
  const project = { ...PROJECT_DEFAULTS, ...fields, id, name };
  return { project: { ...project, origin: originOf(project, header.version) }, revision, savedAt };
}

/** What may be a stranger's code counts as that, so that it downloads nothing unasked. */
export function originOf({ id, origin }: Pick<Project, "id" | "origin">, format: number): string | null {
  return origin ?? (format < 3 && !studentOf(id) ? BORROWED : null);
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

  return whole(transaction, write);
}

/** With a `revision`, a project that has changed since then stays. */
export async function deleteProject(id: string, revision?: string): Promise<void> {
  const transaction = (await database()).transaction(["headers", "contents"], "readwrite");
  const [headers, contents] = [transaction.objectStore("headers"), transaction.objectStore("contents")];
  await whole(transaction, async () => {
    if (revision && (await headers.get(id))?.revision !== revision) return;
    await Promise.all([headers.delete(id), contents.delete(id), contents.delete(filesOf(id))]);
  });
}

/** An array sorts after every string. */
function filesOf(id: string): IDBKeyRange {
  return IDBKeyRange.bound([id], [id, []]);
}
