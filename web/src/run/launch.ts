// Joins a spare sandbox and a fresh engine.

import {
  build,
  checkToken,
  createRun,
  deleteRun,
  health,
  runUrl,
  ServerError,
  stalePage,
} from "../api/client.ts";
import type { Start } from "../protocol/sandbox.ts";
import { SandboxPool } from "./pool.ts";
import { Runtime } from "./runtime.ts";
import type { Sandbox } from "./sandbox.ts";
import { Signatures } from "./signatures.ts";
import type { RunState } from "./state.ts";

const QUEUE_TRIES = 60;
const RETRY_MS = 1000;

export interface Launched {
  sandbox: Sandbox;
  backend: string;
  access: Pick<Start, "ticket" | "runUrl" | "signatures">;
}

export class Launcher {
  readonly pool: SandboxPool;
  readonly signatures = new Signatures();
  private readonly runtime: Runtime;

  constructor(
    readonly state: RunState,
    pageLoaded?: Promise<unknown>,
  ) {
    this.runtime = new Runtime(state, pageLoaded);
    this.pool = new SandboxPool(state, this.runtime);
  }

  /** `life` ends the sandbox and the engine, at whatever stage they are; this then gives nothing. */
  async launch(life: AbortSignal, project: string, isForNotebook: boolean): Promise<Launched | undefined> {
    // Bad news should not wait for a download, and neither should an engine.
    if (!this.runtime.isLoaded) {
      if ((await health()).build !== build) throw stalePage();
      await checkToken();
      await this.runtime.load();
    }
    if (life.aborted) return undefined;
    const sandbox = this.pool.take(isForNotebook);
    life.addEventListener("abort", () => {
      sandbox.dispose();
      void deleteRun(sandbox.id);
    });

    let seat = await createRun(sandbox.id, project);
    while (!("ticket" in seat) && !life.aborted) {
      this.state.phase.value = "queued";
      this.state.status.value = seat.detail;
      try {
        seat = await createRun(sandbox.id, project);
      } catch (error) {
        // A laptop may sleep in the queue, and its network wakes later than it does.
        if (!isUnreachable(error) || !(await comesBack(life))) throw error;
        sandbox.dispose();
        await deleteRun(sandbox.id); // it may have got a ticket that we never heard of
        return this.launch(life, project, isForNotebook);
      }
    }
    if (!("ticket" in seat) || life.aborted) return void deleteRun(sandbox.id);
    const { ticket, backend } = seat;
    const [signatures, isReady] = await Promise.all([
      this.signatures.read(backend),
      sandbox.ready,
      sandbox.handPackages(),
    ]);
    if (life.aborted) return undefined;
    if (!isReady && sandbox.usesSnapshot) {
      void deleteRun(sandbox.id);
      return this.launch(life, project, isForNotebook); // the runtime has dropped its snapshot by now
    }
    if (!isReady) throw await sandbox.broken;
    this.pool.refillSoon();
    return { sandbox, backend, access: { ticket, runUrl: runUrl(sandbox.id), signatures } };
  }
}

function isUnreachable(error: unknown): boolean {
  return error instanceof ServerError && error.subject === "server" && error.status === 0;
}

async function comesBack(life: AbortSignal): Promise<boolean> {
  for (let tries = 0; tries < QUEUE_TRIES && !life.aborted; tries++) {
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    if (await health().catch(() => false)) return true;
  }
  return false;
}
