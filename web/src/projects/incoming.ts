// Files on their way in, from a file input, a drop or a zip. Their names and sizes are known, and checked,
// before any is read.

import { ServerError } from "../api/client.ts";
import { bytesOfBlob } from "../lib/bytes.ts";
import {
  checkCount,
  checkSizes,
  MAX_FILE_BYTES,
  MAX_SMALL_FILE_BYTES,
  type Sized,
} from "../protocol/limits.ts";
import type { FileContent, ProjectFile } from "../protocol/sandbox.ts";
import { blobOf, uploadFile } from "./large.ts";
import { checkPath, isClutter, joined } from "./paths.ts";
import { contentFrom, sizeOf } from "./project.ts";
import { isOffline } from "./sync/news.ts";

export interface Incoming extends Sized {
  read(onProgress?: OnProgress): Promise<Blob>;
}

/** Hears how far a wait has come, from 0 to 1. It throws if the user has cancelled. */
export type OnProgress = (fraction: number) => void;

export function fromFile(file: File, path = file.webkitRelativePath || file.name): Incoming {
  return { path, size: file.size, read: async () => file };
}

export function fromProject(file: ProjectFile, path = file.path): Incoming {
  return { path, size: sizeOf(file), read: () => blobOf(file.content) };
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

/** With `uploadsTo`, a project's id on the server, large files go there and are never held in the page. */
export async function readAll(
  incoming: readonly Incoming[],
  onProgress: OnProgress,
  uploadsTo: string | undefined,
): Promise<ProjectFile[]> {
  checkSizes(incoming, uploadsTo !== undefined);
  for (const { path } of incoming) checkPath(path);
  const total = incoming.reduce((bytes, { size }) => bytes + size, 1);
  const files: ProjectFile[] = [];
  let done = 0;
  for (const file of incoming) {
    const content = await contentOf(file, (part) => onProgress((done + part * file.size) / total), uploadsTo);
    files.push({ path: file.path, content });
    done += file.size;
    onProgress(done / total);
  }
  return files;
}

async function contentOf(
  { path, size, read }: Incoming,
  onProgress: OnProgress,
  uploadsTo: string | undefined,
): Promise<FileContent> {
  let unpacked = 0;
  const blob = await read((part) => {
    unpacked = part / 2;
    onProgress(unpacked);
  });
  if (uploadsTo !== undefined && size > MAX_SMALL_FILE_BYTES) {
    try {
      return await uploadFile(uploadsTo, path, blob, (part) => onProgress(unpacked + part * (1 - unpacked)));
    } catch (error) {
      if (!(error instanceof ServerError)) throw error;
      // With no server to be reached, the browser keeps what it can until there is one.
      if (!isOffline(error) || size > MAX_FILE_BYTES)
        throw new Error(`${path} was not added. ${error.message}`);
    }
  }
  return contentFrom(await bytesOfBlob(blob));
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
