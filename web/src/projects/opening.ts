// Makes a project of loose files, a folder or a zip.

import { randomId } from "../lib/ids.ts";
import { checkSizes } from "../protocol/limits.ts";
import type { ProjectFile } from "../protocol/sandbox.ts";
import { checkHasScript, guessEntry } from "./entry.ts";
import { type Incoming, type OnProgress, readAll } from "./incoming.ts";
import { isScript, isZip, nameOf } from "./paths.ts";
import { newProject, type Project } from "./project.ts";

/** In an exported zip: what the files themselves do not say. */
export const SETTINGS_FILE = "torchyard.json";
export const SETTINGS_VERSION = 1;

/** What was brought, with a lone zip opened. */
export interface Bundle {
  files: Incoming[];
  emptyFolders: string[];
  /** The name of the zip, if there was one. */
  zipName?: string;
}

export async function bundleOf(incoming: Incoming[]): Promise<Bundle> {
  const [zip, ...others] = incoming;
  if (!zip || others.length > 0 || !isZip(zip.path)) return { files: incoming, emptyFolders: [] };
  const { openZip } = await import("./unzip.ts");
  return { ...(await openZip(zip)), zipName: nameOf(zip.path).slice(0, -4) };
}

/** Whether this is a zip or a folder with a script in it. */
export function isWholeProject({ files, zipName }: Bundle): boolean {
  return Boolean(zipName ?? commonFolder(files)) && files.some(({ path }) => isScript(path));
}

/** One that `keepsLarge` is to be kept on the server. */
export async function projectFrom(
  bundle: Bundle,
  onProgress: OnProgress,
  keepsLarge: boolean,
): Promise<Project> {
  checkSizes(bundle.files, keepsLarge);
  const top = commonFolder(bundle.files);
  const inside = (path: string) => (top && path.startsWith(`${top}/`) ? path.slice(top.length + 1) : path);
  const incoming = bundle.files.map((file) => ({ ...file, path: inside(file.path) }));
  const paths = incoming.map(({ path }) => path);
  checkHasScript(paths);
  const id = randomId();
  const files = await readAll(incoming, onProgress, keepsLarge ? id : undefined);
  const entry = guessEntry(files);
  const bundleName = bundle.zipName ?? top;
  const name = bundleName || [entry, ...paths.filter((path) => path !== entry)].slice(0, 3).join(", ");
  return newProject({
    id,
    name,
    entry,
    files,
    folders: bundle.emptyFolders.map(inside),
    ...settingsIn(files),
  });
}

function commonFolder(files: readonly Incoming[]): string | undefined {
  const top = files[0]?.path.split("/")[0];
  return top && top !== ".." && files.every(({ path }) => path.startsWith(`${top}/`)) ? top : undefined;
}

/** A settings file that makes no sense stays in the project, as any other file. */
function settingsIn(all: readonly ProjectFile[]): Partial<Project> {
  const files = all.filter(({ path }) => path !== SETTINGS_FILE);
  const text = all.find(({ path }) => path === SETTINGS_FILE)?.content;
  try {
    const { version, entry, args } = JSON.parse(typeof text === "string" ? text : "");
    const isSound =
      version === SETTINGS_VERSION &&
      files.some(({ path }) => path === entry) &&
      args.every((word: unknown) => typeof word === "string");
    return isSound ? { entry, args, files } : {};
  } catch {
    return {};
  }
}
