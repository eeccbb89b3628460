// Answers a script that waits for its large files to be kept, or for leave to read them. The answer goes by way
// of the server (torchyard/projects/run_routes.py), since a worker that waits hears no message.

import type { ReadonlySignal } from "@preact/signals";
import { ask, ServerError } from "../api/client.ts";
import { messageOf } from "../lib/errors.ts";
import { isLarge, type Keep, type LargeFile, type ProjectFile } from "../protocol/sandbox.ts";

const TRIES = 10;
const RETRY_MS = 1000;
const MAX_READABLE = 2000;

/** The open project's place on the server. */
export interface ProjectStore {
  /** Nothing, for a project that is kept in the browser. */
  id(): string | undefined;
  /** Resolves when the server has the latest change. */
  stored(): Promise<void>;
  /** The refusal, while the server has no room for its saves. Each try brings a new one. */
  full: ReadonlySignal<Error | undefined>;
}

export class Keeper {
  /** By hash: those that the run has been given. The server knows which it has written. */
  private readonly readable = new Map<string, LargeFile>();
  private isBusy = false;

  constructor(
    private readonly runId: string,
    private readonly store: ProjectStore | undefined,
    private readonly life: AbortSignal,
  ) {}

  allow(files: readonly ProjectFile[]): void {
    for (const { content } of files) if (isLarge(content)) this.readable.set(content.sha256, content);
  }

  /** `take` puts files in the project, or throws. */
  async answer({ number, written, removed }: Keep, take: (written: ProjectFile[]) => void): Promise<void> {
    if (this.isBusy) return; // an honest worker is still waiting for the last answer
    this.isBusy = true;
    let refusal: string | null = null;
    try {
      const files = await this.vouchedFor(written);
      if (this.life.aborted) return;
      if (files.length + removed.length > 0) {
        take(files);
        // If this fails, the browser still has the change, and the page says that it is not saved yet.
        await this.store?.stored().catch(() => {});
      }
    } catch (error) {
      refusal = messageOf(error);
    } finally {
      this.isBusy = false;
    }
    const readable = [...this.readable.keys()].slice(-MAX_READABLE);
    const answer = { number, refusal, project: this.store?.id() ?? null, readable };
    await this.insisting("PUT", answer).catch(() => {}); // the script gives up by itself
  }

  /** A script that could name any hash would get the files of the person's other projects. */
  private async vouchedFor(written: Keep["written"]): Promise<ProjectFile[]> {
    const isNew = written.some(({ content }) => !this.readable.has(content.sha256));
    const uploaded = new Map(
      isNew ? Object.entries(await this.insisting<Record<string, number>>("GET")) : [],
    );
    return written.map(({ path, content: { sha256 } }) => {
      const size = uploaded.get(sha256);
      const content = size === undefined ? this.readable.get(sha256) : { sha256, size };
      if (!content) throw new Error("This run has neither written that file nor been given it.");
      return { path, content };
    });
  }

  private async insisting<Answer>(method: string, body?: object): Promise<Answer> {
    for (let tries = 1; ; tries++) {
      try {
        return await ask<Answer>(method, `runs/${this.runId}/files`, body);
      } catch (error) {
        const isBlip = error instanceof ServerError && error.subject === "server" && error.status === 0;
        if (!isBlip || tries === TRIES || this.life.aborted) throw error;
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }
}
