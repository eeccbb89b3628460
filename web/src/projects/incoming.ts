// Files on their way in, from a file input, a drop or a zip. Their names and sizes are known, and checked,
// before any is read.

import { checkCount, checkSizes, type Sized } from "../protocol/limits.ts";
import type { ProjectFile } from "../protocol/sandbox.ts";
import { held } from "./large.ts";
import { checkPath, isClutter, joined } from "./paths.ts";
import { bytesOf, contentFrom, sizeOf } from "./project.ts";

export interface Incoming extends Sized {
  read(): Promise<Uint8Array<ArrayBuffer>>;
}

/** Hears how far a wait has come, from 0 to 1. It throws if the user has cancelled. */
export type OnProgress = (fraction: number) => void;

export function fromFile(file: File, path = file.webkitRelativePath || file.name): Incoming {
  return { path, size: file.size, read: async () => new Uint8Array(await file.arrayBuffer()) };
}

export function fromProject(file: ProjectFile, path = file.path): Incoming {
  return { path, size: sizeOf(file), read: async () => bytesOf(await held(file.content)) };
}

export function fromInput(chosen: readonly File[]): Incoming[] {
  return chosen.map((file) => fromFile(file)).filter(({ path }) => !isClutter(path));
}

/** Must be called during the drop event, after which the browser forgets what was dropped. */
export async function fromDrop({ items }: DataTransfer): Promise<Incoming[]> {
  const dropped = Array.from(items, (item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? entry : item.getAsFile();
  });
  const found: Incoming[] = [];
  for (const each of dropped) {
    if (each instanceof File) found.push(fromFile(each));
    else if (each) await walk(each, "", found);
  }
  return found;
}

export async function readAll(incoming: readonly Incoming[], onProgress: OnProgress): Promise<ProjectFile[]> {
  checkSizes(incoming);
  for (const { path } of incoming) checkPath(path);
  const total = incoming.reduce((bytes, { size }) => bytes + size, 1);
  const files: ProjectFile[] = [];
  let done = 0;
  for (const { path, size, read } of incoming) {
    files.push({ path, content: contentFrom(await read()) });
    done += size;
    onProgress(done / total);
  }
  return files;
}

async function walk(entry: FileSystemEntry, folder: string, found: Incoming[]): Promise<void> {
  const path = joined(folder, entry.name);
  if (isClutter(path)) return;
  checkPath(path);
  if (entry.isFile) {
    const file = await new Promise<File>((give, fail) => (entry as FileSystemFileEntry).file(give, fail));
    return checkCount(found.push(fromFile(file, path)));
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  for (;;) {
    const some = await new Promise<FileSystemEntry[]>((give, fail) => reader.readEntries(give, fail));
    if (some.length === 0) return;
    for (const child of some) await walk(child, path, found);
  }
}
