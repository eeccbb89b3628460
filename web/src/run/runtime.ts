// What every sandbox boots from: Python, the torch client and a snapshot. A first visit fetches the files, and
// has the snapshot made once its first Python is up. Later visits find them all in the browser's storage.

import { build, health, ServerError, serverGone, stalePage } from "../api/client.ts";
import { serverUrl } from "../api/urls.ts";
import { type Boot, RUNTIME_FILES } from "../protocol/sandbox.ts";
import { clearCache, readCache, writeCache } from "./cache.ts";
import { download } from "./download.ts";
import { makeSnapshot, snapshotKey } from "./snapshot.ts";
import type { RunState } from "./state.ts";

export class Runtime {
  isLoaded = false;
  private loading: Promise<Boot> | undefined;
  private wantsSnapshot = true;
  private hasTriedSnapshot = false;

  /** No download begins before `pageLoaded`, since on a slow network that would hold up the editor. */
  constructor(
    private readonly state: RunState,
    private readonly pageLoaded?: Promise<unknown>,
  ) {}

  /** After a failure, the next call tries again. */
  load(): Promise<Boot> {
    this.loading ??= this.prepare().then(
      (boot) => {
        this.isLoaded = true;
        return boot;
      },
      (error) => {
        this.loading = undefined;
        throw error instanceof ServerError ? error : serverGone();
      },
    );
    return this.loading;
  }

  /** Has a snapshot made if there is none. Until then `load` waits, which is quicker than a boot without one. */
  ensureSnapshot(): void {
    if (!this.isLoaded || !this.wantsSnapshot || this.hasTriedSnapshot) return;
    this.hasTriedSnapshot = true;
    this.loading = this.load().then(async (files) => {
      if (files.snapshot) return files;
      const boot = { ...files, snapshot: await makeSnapshot(files) };
      if (boot.snapshot) void writeCache("runtime", { key: snapshotKey(), value: boot });
      return boot;
    });
  }

  /** The files that were cached with the snapshot may be at fault too, so they are fetched again. */
  giveUpSnapshot(): void {
    if (!this.wantsSnapshot) return;
    this.wantsSnapshot = false;
    this.isLoaded = false;
    this.loading = undefined;
    void clearCache("runtime");
  }

  private async prepare(): Promise<Boot> {
    const cached = this.wantsSnapshot ? await readCache<Boot>("runtime") : undefined;
    const isKept = cached?.key === snapshotKey();
    if (!isKept) await this.pageLoaded;
    const boot = isKept ? cached.value : await fetchFiles(this.state);
    this.state.python.value = "booting";
    return boot;
  }
}

async function fetchFiles(state: RunState): Promise<Boot> {
  const url = serverUrl(`runtime/${build}/`);
  const entries = RUNTIME_FILES.map(async (name) => {
    const { status, blob } = await download(url + name, state);
    if (status === 200) return [name, blob];
    if ((await health()).build !== build) throw stalePage();
    throw new ServerError("server", `The server could not give ${name} (status ${status}).`);
  });
  return { url, files: Object.fromEntries(await Promise.all(entries)), snapshot: null };
}
