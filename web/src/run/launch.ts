// Joins a spare sandbox and a fresh engine.

import { build, checkToken, createRun, deleteRun, health, runUrl, stalePage } from "../api/client.ts";
import type { Store } from "../app/store.ts";
import type { Start } from "../protocol/sandbox.ts";
import { Spares } from "./pool.ts";
import { Runtime } from "./runtime.ts";
import type { Sandbox } from "./sandbox.ts";
import { Signatures } from "./signatures.ts";

export interface Launched {
  sandbox: Sandbox;
  backend: string;
  access: Pick<Start, "ticket" | "runUrl" | "signatures">;
}

export class Launcher {
  readonly spares: Spares;
  readonly signatures = new Signatures();
  private readonly runtime: Runtime;

  constructor(private readonly store: Store) {
    this.runtime = new Runtime(store);
    this.spares = new Spares(store, this.runtime);
  }

  /** `life` ends the sandbox and the engine, at whatever stage they are; this then gives nothing. */
  async launch(life: AbortSignal): Promise<Launched | undefined> {
    // Bad news should not wait for a download, and neither should an engine.
    if (!this.runtime.isLoaded) {
      if ((await health()).build !== build) throw stalePage();
      await checkToken();
      await this.runtime.load();
    }
    if (life.aborted) return undefined;
    const sandbox = this.spares.take();
    life.addEventListener("abort", () => {
      sandbox.dispose();
      void deleteRun(sandbox.id);
    });

    let seat = await createRun(sandbox.id);
    while (!("ticket" in seat) && !life.aborted) {
      this.store.dispatch({ type: "runQueued", status: seat.detail });
      seat = await createRun(sandbox.id);
    }
    if (!("ticket" in seat) || life.aborted) return void deleteRun(sandbox.id);
    const { ticket, backend } = seat;
    const [signatures, isReady] = await Promise.all([this.signatures.recall(backend), sandbox.ready]);
    if (life.aborted) return undefined;
    if (!isReady && sandbox.usesSnapshot) {
      void deleteRun(sandbox.id);
      return this.launch(life); // the runtime has dropped its snapshot by now
    }
    if (!isReady) throw await sandbox.broken;
    this.spares.refillSoon();
    return { sandbox, backend, access: { ticket, runUrl: runUrl(sandbox.id), signatures } };
  }
}
