// Reads public files from GitHub. The server does it where it may, once for a whole class. For a visitor, or on a
// server that is cut off, the browser does, with no token, cookie or referrer.

import * as v from "valibot";
import { request, ServerError } from "../../api/client.ts";
import { fetchAddress, SiteRefusal } from "../../projects/fetching.ts";
import { isClutter } from "../../projects/paths.ts";
import { isSoundPath, type Sized } from "../../protocol/limits.ts";
import { escaped, type NotebookAddress } from "./address.ts";

const MAX_REF_PARTS = 5;
const SYMBOLIC_LINK = "120000";

const Tree = v.object({
  tree: v.array(
    v.object({
      path: v.string(),
      type: v.string(),
      mode: v.optional(v.string()),
      size: v.optional(v.number(), 0),
    }),
  ),
  truncated: v.optional(v.boolean()),
});

export interface Listing {
  /** How many of the address's parts are the ref. */
  refParts: number;
  files: Sized[];
  isWhole: boolean;
}

export class GitHub {
  private serverFetches = true;

  constructor(
    private readonly address: NotebookAddress,
    private readonly cancelled: AbortSignal,
  ) {}

  /** `parts` are a ref's and a path's. Nothing, if there is no such public file. */
  file(parts: readonly string[]): Promise<Blob | undefined> {
    const { repository, isGist } = this.address;
    const root = isGist
      ? `gist.githubusercontent.com/${repository}/raw`
      : `raw.githubusercontent.com/${repository}`;
    return this.read(`https://${root}/${escaped(parts)}`);
  }

  /** What a pointer of Git LFS stands for. */
  largeFile(parts: readonly string[]): Promise<Blob | undefined> {
    return this.read(
      `https://media.githubusercontent.com/media/${this.address.repository}/${escaped(parts)}`,
    );
  }

  /** The only use of GitHub's API, which answers one address 60 times an hour. Nothing, if it does not. */
  async list(): Promise<Listing | undefined> {
    const { repository, parts } = this.address;
    try {
      for (let refParts = 1; refParts < parts.length && refParts <= MAX_REF_PARTS; refParts++) {
        const ref = escaped(parts.slice(0, refParts));
        const answer = await this.read(
          `https://api.github.com/repos/${repository}/git/trees/${ref}?recursive=1`,
        );
        if (!answer) continue;
        const { tree, truncated } = v.parse(Tree, JSON.parse(await answer.text()));
        const files = tree.filter(
          ({ path, type, mode }) =>
            type === "blob" && mode !== SYMBOLIC_LINK && isSoundPath(path) && !isClutter(path),
        );
        return { refParts, files: files.map(({ path, size }) => ({ path, size })), isWhole: !truncated };
      }
    } catch {
      this.cancelled.throwIfAborted();
    }
    return undefined;
  }

  private async read(url: string): Promise<Blob | undefined> {
    const signal = this.cancelled;
    if (this.serverFetches) {
      try {
        return await (await request(`github?${new URLSearchParams({ url })}`, { signal })).blob();
      } catch (error) {
        signal.throwIfAborted();
        if (!(error instanceof ServerError) || error.status === 413) throw error;
        if (error.status === 404) return undefined;
        // A refusal of the API's is for the API alone.
        this.serverFetches = url.startsWith("https://api.");
      }
    }
    try {
      return await (await fetchAddress(new URL(url), "The file", false, signal, () => {})).read();
    } catch (error) {
      if (error instanceof SiteRefusal && error.status === 404) return undefined;
      throw error;
    }
  }
}
