import type { Example } from "../api/client.ts";
import { fromBase64 } from "../lib/bytes.ts";
import { randomId } from "../lib/ids.ts";
import { MAX_EDITABLE_BYTES } from "../protocol/limits.ts";
import { type HeldContent, isLarge, type ProjectFile } from "../protocol/sandbox.ts";

export const MAX_NAME_CHARS = 80;

/** The `origin` of code that came from a link or a hand-in, and so may be a stranger's. No example has this name. */
export const BORROWED = "/borrowed";

export interface Project {
  id: string;
  name: string;
  /** The name of the server's example, while this is that example unedited. */
  example: string | null;
  /** The name of the example that this began as, or `BORROWED`. */
  origin: string | null;
  entry: string;
  /** The script's `sys.argv[1:]`. */
  args: readonly string[];
  files: readonly ProjectFile[];
  /** Folders that stay when they are empty. The others follow from the files' paths. */
  folders: readonly string[];
}

export interface ProjectSummary {
  id: string;
  name: string;
  savedAt: number;
}

/** What a project has unless it says otherwise, as those stored in the first format do not. */
export const PROJECT_DEFAULTS = { example: null, origin: null, args: [], folders: [] } as const;

export function newProject(fields: Pick<Project, "name" | "entry" | "files"> & Partial<Project>): Project {
  const { name, entry } = fields;
  const files = fields.files.toSorted((a, b) => Number(b.path === entry) - Number(a.path === entry));
  return { id: randomId(), ...PROJECT_DEFAULTS, ...fields, name: name.slice(0, MAX_NAME_CHARS), files };
}

/** Whose copy of a lesson a project is. Only such an id has a dash: it is LESSON-PERSON. */
export function studentOf(id: string): string | undefined {
  return /-(.+)/.exec(id)?.[1];
}

/** Its id in its person's new account, where a copy of a lesson is an ordinary project. */
export function inheritedId(id: string): string {
  return id.replaceAll("-", "");
}

export function blankProject(): Project {
  const files = [{ path: "main.py", content: "import torch\n\nprint(torch.randn(2, 3))\n" }];
  return newProject({ name: "Untitled", entry: "main.py", files });
}

export function projectFromExample({ name, title, entry, files, binary_files }: Example): Project {
  return newProject({
    name: title.replace(/\.$/, ""),
    example: name,
    origin: name,
    entry,
    files: [
      ...Object.entries(files).map(([path, content]) => ({ path, content })),
      ...Object.entries(binary_files).map(([path, base64]) => ({ path, content: fromBase64(base64) })),
    ],
  });
}

export function fileAt(project: Project | null, path: string): ProjectFile | undefined {
  return project?.files.find((file) => file.path === path);
}

/** Text where the editor can take it, and otherwise the bytes themselves. */
export function contentFrom(bytes: Uint8Array<ArrayBuffer>): HeldContent {
  return bytes.length > MAX_EDITABLE_BYTES ? bytes : (textFrom(bytes) ?? bytes);
}

export function textFrom(bytes: Uint8Array): string | undefined {
  if (bytes.includes(0)) return undefined;
  try {
    // The BOM stays, so that a file goes to the script, and back out, byte for byte.
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

export function bytesOf(content: HeldContent): Uint8Array<ArrayBuffer> {
  return typeof content === "string" ? new TextEncoder().encode(content) : content;
}

const sizes = new WeakMap<ProjectFile, number>();

/** In bytes. Each version of a file is measured once. */
export function sizeOf(file: ProjectFile): number {
  if (isLarge(file.content)) return file.content.size;
  const size = sizes.get(file) ?? bytesOf(file.content).length;
  sizes.set(file, size);
  return size;
}

export function totalSize(files: readonly ProjectFile[]): number {
  return files.reduce((size, file) => size + sizeOf(file), 0);
}
