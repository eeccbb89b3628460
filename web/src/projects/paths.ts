// Paths inside a project: relative, with forward slashes.

import { isSoundPath, MAX_PATH_CHARS } from "../protocol/limits.ts";

const CLUTTER =
  /(^|\/)(__MACOSX|__pycache__|\.git|\.venv|\.ipynb_checkpoints|node_modules|\.DS_Store|Thumbs\.db)(\/|$)/;

/** Throws unless `path` names a place inside the project. */
export function checkPath(path: string): void {
  if (isSoundPath(path)) return;
  const escapes = path.split("/").includes("..") || /^(\/|[a-z]:)/i.test(path);
  const fault = escapes ? "leads outside the project" : "will not do as a name";
  throw new Error(
    `“${path.slice(0, 60)}” ${fault}. Name a file like model.py or data/train.csv, in up to ${MAX_PATH_CHARS} characters.`,
  );
}

/** What tools leave in a folder, and nobody means to bring along. */
export function isClutter(path: string): boolean {
  return CLUTTER.test(path);
}

/** Whether `path` is `place`, or lies somewhere below it. */
export function isWithin(path: string, place: string): boolean {
  return path === place || path.startsWith(`${place}/`);
}

/** Where `path` is once `from`, which may be a folder above it, has become `to`. */
export function afterMove(path: string, from: string, to: string): string {
  return isWithin(path, from) ? to + path.slice(from.length) : path;
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** The empty string stands for the project's top. */
export function folderOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

export function joined(folder: string, path: string): string {
  return folder ? `${folder}/${path}` : path;
}

export function foldersAbove(path: string): string[] {
  const folder = folderOf(path);
  return folder ? [...foldersAbove(folder), folder] : [];
}

export function isScript(path: string): boolean {
  return path.endsWith(".py") || isNotebook(path);
}

export function isNotebook(path: string): boolean {
  return /\.ipynb$/i.test(path);
}

export function isTable(path: string): boolean {
  return /\.(csv|tsv|tab)$/i.test(path);
}

export function isZip(path: string): boolean {
  return /\.zip$/i.test(path);
}

export function isPicture(path: string): boolean {
  return /\.(png|jpe?g|gif|webp|bmp|avif|svg)$/i.test(path);
}

/** What a notebook's Markdown can show or play. */
export function isMedia(path: string): boolean {
  return isPicture(path) || /\.(wav|mp3|ogg|flac|m4a|mp4|webm)$/i.test(path);
}

export function isMarkdown(path: string): boolean {
  return /\.(md|markdown)$/i.test(path);
}
