import type { FileContent, ProjectFile } from "../protocol.ts";
import type { Example } from "../server/api.ts";
import { randomId } from "../util.ts";

export const MAX_FILES = 200;
export const MAX_PROJECT_BYTES = 20 * 1024 * 1024;
const MAX_PATH_CHARS = 200;

export interface Project {
  id: string;
  name: string;
  /** The name of the server's example, while this is that example unedited. */
  example: string | null;
  entry: string;
  files: readonly ProjectFile[];
}

export interface ProjectSummary {
  id: string;
  name: string;
  savedAt: number;
}

export function blankProject(): Project {
  const files = [{ path: "main.py", content: "import torch\n\nprint(torch.randn(2, 3))\n" }];
  return { id: randomId(), name: "Untitled", example: null, entry: "main.py", files };
}

export function projectFromExample({ name, title, entry, files }: Example): Project {
  const list = Object.entries(files).map(([path, content]) => ({ path, content }));
  return {
    id: randomId(),
    name: title.replace(/\.$/, ""),
    example: name,
    entry,
    files: entryFirst(list, entry),
  };
}

export async function projectFromFiles(chosen: readonly File[]): Promise<Project> {
  if (chosen.length > MAX_FILES) {
    throw new Error(`A project holds up to ${MAX_FILES} files, and ${chosen.length} were chosen.`);
  }
  if (chosen.reduce((bytes, file) => bytes + file.size, 0) > MAX_PROJECT_BYTES) {
    throw new Error(`These files come to more than ${MAX_PROJECT_BYTES / 2 ** 20} MB, a project's limit.`);
  }
  const paths = chosen.map((file) => file.name);
  const twice = paths.find((path, index) => paths.indexOf(path) !== index);
  if (twice) throw new Error(`Two of these files are called ${twice}.`);
  const entry = chooseEntry(paths);
  const files = await Promise.all(
    chosen.map(async (file) => ({ path: file.name, content: await read(file) })),
  );
  const name = entryFirst(files, entry)
    .map((file) => file.path)
    .slice(0, 3)
    .join(", ");
  return { id: randomId(), name, example: null, entry, files: entryFirst(files, entry) };
}

/** Throws unless `path` can be added to the project. */
export function checkNewPath({ files }: Project, path: string): void {
  if (files.length >= MAX_FILES) throw new Error(`A project holds up to ${MAX_FILES} files.`);
  const wellFormed = path.split("/").every((part) => /^[^\\\p{Cc}]+$/u.test(part) && !/^\.\.?$/.test(part));
  if (!wellFormed || path.length > MAX_PATH_CHARS) {
    throw new Error(`Name a file like model.py or data/train.csv, in up to ${MAX_PATH_CHARS} characters.`);
  }
  const clash = files.find(
    (file) => `${file.path}/`.startsWith(`${path}/`) || path.startsWith(`${file.path}/`),
  );
  if (clash) throw new Error(`That name is taken by ${clash.path}.`);
}

function chooseEntry(paths: readonly string[]): string {
  if (paths.includes("main.py")) return "main.py";
  const [script, ...others] = paths.filter((path) => path.endsWith(".py"));
  if (!script) throw new Error("None of these files is a Python script. Choose at least one .py file.");
  if (others.length > 0) throw new Error("Among several .py files, the one to run must be called main.py.");
  return script;
}

async function read(file: File): Promise<FileContent> {
  const bytes = new Uint8Array(await file.arrayBuffer());
  if (bytes.includes(0)) return bytes;
  try {
    // A script has no use for its BOM, but a data file reaches the script byte for byte.
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: !file.name.endsWith(".py") }).decode(bytes);
  } catch {
    return bytes;
  }
}

function entryFirst(files: readonly ProjectFile[], entry: string): ProjectFile[] {
  return files.toSorted((a, b) => Number(b.path === entry) - Number(a.path === entry));
}
