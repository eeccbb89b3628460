// Carries what each run learned of the engine's answers to later runs. To the page they are opaque bytes.

import { build } from "../api/client.ts";
import { type Cached, readCache, writeCache } from "./cache.ts";

type Bytes = Uint8Array<ArrayBuffer>;

export class Signatures {
  private readonly stored = readCache<Bytes>("signatures");
  private latest: Cached<Bytes> | undefined;
  private isWriting = false;

  async read(backend: string): Promise<Bytes | null> {
    const cached = this.latest ?? (await this.stored);
    return cached?.key === keyOf(backend) && cached.value instanceof Uint8Array ? cached.value : null;
  }

  store(backend: string, value: Bytes): void {
    this.latest = { key: keyOf(backend), value };
    if (!this.isWriting) void this.write(this.latest);
  }

  /** One write at a time, so that a script cannot pile them up. */
  private async write(cached: Cached<Bytes>): Promise<void> {
    this.isWriting = true;
    await writeCache("signatures", cached);
    this.isWriting = false;
    if (this.latest && this.latest !== cached) void this.write(this.latest);
  }
}

function keyOf(backend: string): string {
  return `${build} ${backend}`;
}
