// A project as a share's fields, and back.

import { fromBase64, toBase64 } from "../lib/bytes.ts";
import { MAX_FILE_BYTES, MAX_PROJECT_BYTES, sizeText } from "../protocol/limits.ts";
import type { ProjectFile } from "../protocol/sandbox.ts";
import { checked } from "./edits.ts";
import { held } from "./large.ts";
import { isNotebook, isWithin } from "./paths.ts";
import {
  BORROWED,
  bytesOf,
  contentFrom,
  fileAt,
  newProject,
  type Project,
  sizeOf,
  textFrom,
  totalSize,
} from "./project.ts";

export interface Contents {
  title: string;
  entry: string;
  args: string[];
  files: Record<string, string | { base64: string }>;
}

/** A share holds only files, so this one stands for an empty folder. */
const PLACEHOLDER = ".keep";

/** Whoever gets a project may have to keep it in a browser. */
export function isTooLargeToSend(file: ProjectFile): boolean {
  return sizeOf(file) > MAX_FILE_BYTES;
}

/** A sentence for files that are too much together. */
export function largestOf(files: readonly ProjectFile[]): string {
  const largest = files.reduce((one, other) => (sizeOf(other) > sizeOf(one) ? other : one));
  return `The largest is ${largest.path}, with ${sizeText(sizeOf(largest))}.`;
}

/** Has each notebook as text, however large, so that it can be an entry and is searched for the token. */
export async function withNotebooksAsText(project: Project): Promise<Project> {
  const files = project.files.map(async (file) => {
    if (!isNotebook(file.path) || typeof file.content === "string") return file;
    const bytes = bytesOf(await held(file.content));
    return { ...file, content: textFrom(bytes) ?? bytes };
  });
  return { ...project, files: await Promise.all(files) };
}

/** Fetches the files that lie on the server. Throws if they are too large to be passed on. */
export async function contentsOf({ name, entry, args, files: all, folders }: Project): Promise<Contents> {
  if (totalSize(all) > MAX_PROJECT_BYTES) {
    throw new Error(
      `The files come to ${sizeText(totalSize(all))}, which is too much to send. ${largestOf(all)}`,
    );
  }
  const files = await Promise.all(
    all.map(async ({ path, content }) => ({ path, content: await held(content) })),
  );
  const empty = folders.filter((folder) => !files.some(({ path }) => isWithin(path, folder)));
  const entries = [
    ...files.map(({ path, content }) => [
      path,
      typeof content === "string" ? content : { base64: toBase64(content) },
    ]),
    ...empty.map((folder) => [`${folder}/${PLACEHOLDER}`, ""]),
  ];
  return { title: name, entry, args: [...args], files: Object.fromEntries(entries) };
}

export function filesOf(files: Contents["files"]): ProjectFile[] {
  return Object.entries(files).map(([path, given]) => ({
    path,
    content: contentFrom(typeof given === "string" ? bytesOf(given) : fromBase64(given.base64)),
  }));
}

/** Throws unless the contents make a sound project. */
export function projectOf({ title, entry, args, files }: Contents): Project {
  const project = newProject({
    name: title.trim() || entry,
    origin: BORROWED,
    entry,
    args,
    files: filesOf(files),
  });
  if (!fileAt(project, entry)) throw new Error("The file that this project should run is missing from it.");
  return checked(project);
}
