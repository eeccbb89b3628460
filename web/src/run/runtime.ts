// What every sandbox boots from: Python, the torch client and a snapshot. A first visit fetches the files and
// has the snapshot made, and later visits find them all in the browser's storage.

import { build, health, ServerError, serverGone, stalePage } from "../api/client.ts";
import { serverUrl } from "../api/urls.ts";
import type { Store } from "../app/store.ts";
import { type Boot, RUNTIME_FILES } from "../protocol/sandbox.ts";
import { drop, keep, readKept } from "./cache.ts";
import { countedBlob } from "./progress.ts";
import { makeSnapshot, snapshotKey } from "./snapshot.ts";

export class Runtime {
  isLoaded = false;
  private loading: Promise<Boot> | undefined;
  private wantsSnapshot = true;

  constructor(private readonly store: Store) {}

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

  /** The files that were kept with the snapshot may be at fault too, so they are fetched again. */
  giveUpSnapshot(): void {
    if (!this.wantsSnapshot) return;
    this.wantsSnapshot = false;
    this.isLoaded = false;
    this.loading = undefined;
    void drop("runtime");
  }

  private async prepare(): Promise<Boot> {
    const key = snapshotKey();
    const kept = this.wantsSnapshot ? await readKept<Boot>("runtime") : undefined;
    const found = kept?.key === key ? kept.value : await fetchFiles(this.store);
    this.store.dispatch({ type: "pythonChanged", python: "booting" });
    if (found.snapshot || !this.wantsSnapshot) return found;

    const boot = { ...found, snapshot: await makeSnapshot(found) };
    if (boot.snapshot) void keep("runtime", { key, value: boot });
    return boot;
  }
}

async function fetchFiles(store: Store): Promise<Boot> {
  const url = serverUrl(`runtime/${build}/`);
  const entries = RUNTIME_FILES.map(async (name) => {
    const response = await fetch(url + name);
    if (response.ok) return [name, await countedBlob(response, store)];
    if ((await health()).build !== build) throw stalePage();
    throw new ServerError("server", `The server could not give ${name} (status ${response.status}).`);
  });
  return { url, files: Object.fromEntries(await Promise.all(entries)), snapshot: null };
}
