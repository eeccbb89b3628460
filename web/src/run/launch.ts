// Joins a spare sandbox and a fresh engine.

import { build, checkToken, createRun, deleteRun, health, runUrl, stalePage } from "../api/client.ts";
import type { Start } from "../protocol/sandbox.ts";
import { SandboxPool } from "./pool.ts";
import { Runtime } from "./runtime.ts";
import type { Sandbox } from "./sandbox.ts";
import { Signatures } from "./signatures.ts";
import type { RunState } from "./state.ts";

export interface Launched {
  sandbox: Sandbox;
  backend: string;
  access: Pick<Start, "ticket" | "runUrl" | "signatures">;
}

export class Launcher {
  readonly pool: SandboxPool;
  readonly signatures = new Signatures();
  private readonly runtime: Runtime;

  constructor(private readonly state: RunState) {
    this.runtime = new Runtime(state);
    this.pool = new SandboxPool(state, this.runtime);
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
    const sandbox = this.pool.take();
    life.addEventListener("abort", () => {
      sandbox.dispose();
      void deleteRun(sandbox.id);
    });

    let seat = await createRun(sandbox.id);
    while (!("ticket" in seat) && !life.aborted) {
      this.state.phase.value = "queued";
      this.state.status.value = seat.detail;
      seat = await createRun(sandbox.id);
    }
    if (!("ticket" in seat) || life.aborted) return void deleteRun(sandbox.id);
    const { ticket, backend } = seat;
    const [signatures, isReady] = await Promise.all([this.signatures.read(backend), sandbox.ready]);
    if (life.aborted) return undefined;
    if (!isReady && sandbox.usesSnapshot) {
      void deleteRun(sandbox.id);
      return this.launch(life); // the runtime has dropped its snapshot by now
    }
    if (!isReady) throw await sandbox.broken;
    this.pool.refillSoon();
    return { sandbox, backend, access: { ticket, runUrl: runUrl(sandbox.id), signatures } };
  }
}
