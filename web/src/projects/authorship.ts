// A picture's address can carry whatever a script can read. So once a run has written a notebook or a Markdown file,
// the pictures that the project's Markdown has on other sites wait for a click, in this browser from then on.

import { signal } from "@preact/signals";
import { readStored, writeStored } from "../lib/storage.ts";
import type { ProjectFile } from "../protocol/sandbox.ts";
import { isMarkdown, isNotebook } from "./paths.ts";

/** For the open project: the hosts that the user has allowed since it was opened, or null if all are. */
export const pictureHosts = signal<readonly string[] | null>(null);

const keyOf = (projectId: string) => `run-wrote-markdown.${projectId}`;

export function noteOpened(projectId: string): void {
  pictureHosts.value = readStored("localStorage", keyOf(projectId)) ? [] : null;
}

export function noteWritten(projectId: string, files: readonly ProjectFile[]): void {
  if (!files.some(({ path }) => isNotebook(path) || isMarkdown(path))) return;
  writeStored("localStorage", keyOf(projectId), true);
  pictureHosts.value ??= [];
}

export function noteCopied(projectId: string): void {
  if (pictureHosts.peek()) writeStored("localStorage", keyOf(projectId), true);
}
