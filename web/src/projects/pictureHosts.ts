// A picture's address can carry whatever a script can read, and no reader can tell whether a run wrote the Markdown
// that has it. So the page asks another site for a picture only if no author can see that, or the user has agreed.

import { signal } from "@preact/signals";
import { readStored, removeStored, writeStored } from "../lib/storage.ts";
import type { ProjectFile } from "../protocol/sandbox.ts";
import { isMarkdown, isNotebook } from "./paths.ts";

/** These show no author their logs, and fetch from no other site on request. */
const LOGS_UNSEEN = [
  "raw.githubusercontent.com/",
  "gist.githubusercontent.com/",
  "media.githubusercontent.com/",
  "user-images.githubusercontent.com/",
  "github.com/user-attachments/assets/",
  "colab.research.google.com/assets/",
  "upload.wikimedia.org/",
  "pytorch.org/",
  "docs.pytorch.org/",
];

export function isHarmless({ host, pathname }: URL): boolean {
  return LOGS_UNSEEN.some((start) => (host + pathname).startsWith(start));
}

/** The hosts that the user has allowed for Markdown's pictures. This browser remembers them for each project. */
class PictureHosts {
  readonly allowed = signal<readonly string[]>([]);
  /** An embed has no project. */
  private key: string | undefined;

  open(projectId: string): void {
    this.key = `picture-hosts.${projectId}`;
    this.allowed.value = readStored<string[]>("localStorage", this.key) ?? [];
  }

  allow(host: string): void {
    this.allowed.value = [...this.allowed.peek(), host];
    if (this.key) writeStored("localStorage", this.key, this.allowed.peek());
  }

  /** The user agreed to the addresses that were there, and not to those that a run adds. */
  noteWritten(files: readonly ProjectFile[]): void {
    if (!files.some(({ path }) => isNotebook(path) || isMarkdown(path))) return;
    if (this.key) removeStored("localStorage", this.key);
    if (this.allowed.peek().length > 0) this.allowed.value = [];
  }
}

export const pictureHosts = new PictureHosts();
