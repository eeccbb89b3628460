// Carries what each run learned of the engine's answers to later runs. To the page they are opaque bytes.

import { build } from "../api/client.ts";
import { type Kept, keep, readKept } from "./cache.ts";

type Bytes = Uint8Array<ArrayBuffer>;

export class Signatures {
  private readonly stored = readKept<Bytes>("signatures");
  private latest: Kept<Bytes> | undefined;
  private isWriting = false;

  async recall(backend: string): Promise<Bytes | null> {
    const kept = this.latest ?? (await this.stored);
    return kept?.key === keyOf(backend) && kept.value instanceof Uint8Array ? kept.value : null;
  }

  keep(backend: string, value: Bytes): void {
    this.latest = { key: keyOf(backend), value };
    if (!this.isWriting) void this.write(this.latest);
  }

  /** One write at a time, so that a script cannot pile them up. */
  private async write(kept: Kept<Bytes>): Promise<void> {
    this.isWriting = true;
    await keep("signatures", kept);
    this.isWriting = false;
    if (this.latest && this.latest !== kept) void this.write(this.latest);
  }
}

function keyOf(backend: string): string {
  return `${build} ${backend}`;
}
