// How Python and its run stand.

import { batch, signal } from "@preact/signals";
import type { Failure, Meters, Notice, Work } from "../protocol/sandbox.ts";
import { emptyLog } from "../stage/console.ts";

export type Ending = "finished" | "failed" | "stopped";
export type RunPhase = "none" | "starting" | "queued" | "running" | Ending;
export type PythonPhase = "fetching" | "booting" | "ready" | "broken";

const NO_METERS: Meters = { steps: null, memory: null, trip: null, tier: null };

export class RunState {
  readonly python = signal<PythonPhase>("fetching");
  /** How much of Python has been downloaded. */
  readonly fetchedBytes = signal(0);
  readonly backend = signal("");
  readonly phase = signal<RunPhase>("none");
  /** There is a run whose variables can be used. */
  readonly alive = signal(false);
  /** What is running, then what waits its turn. */
  readonly work = signal<readonly Work[]>([]);
  readonly hasFrames = signal(false);
  /** Pause has been asked for. Once it has taken effect, the run is also `held`. */
  readonly paused = signal(false);
  readonly held = signal(false);
  /** Stop has been pressed once. */
  readonly stopping = signal(false);
  /** That was a while ago, so the page offers to end Python. */
  readonly slowToStop = signal(false);
  /** The server is out of reach, and the run waits for it. */
  readonly reconnecting = signal(false);
  readonly meters = signal(NO_METERS);
  readonly failure = signal<Failure | null>(null);
  /** The lines that the run has had something to say about. */
  readonly notices = signal<readonly Notice[]>([]);
  readonly console = signal(emptyLog);
  /** What the running script is waiting for, such as a package; afterwards, what became of the run. */
  readonly status = signal("");
  /** The script is waiting for a line of input. */
  readonly prompting = signal(false);

  get isActive(): boolean {
    return ["starting", "queued", "running"].includes(this.phase.value);
  }

  get canPause(): boolean {
    return this.phase.value === "running" && !this.stopping.value;
  }

  get canStep(): boolean {
    return this.canPause && this.hasFrames.value;
  }

  /** The one word that says how things stand. */
  get word(): "loading" | "ready" | "queued" | "running" | Ending {
    const phase = this.phase.value;
    if (phase !== "none") return phase === "starting" ? "loading" : phase;
    if (this.python.value === "broken") return "failed";
    return this.python.value === "ready" ? "ready" : "loading";
  }

  /** Forgets the last run, and all that it printed. */
  clear(phase: "none" | "starting"): void {
    this.release();
    this.console.value = emptyLog;
    this.notices.value = [];
    this.rest(phase, null, "");
  }

  /** Nothing is running, though the variables may live on. */
  rest(phase: RunPhase, failure: Failure | null, status: string): void {
    batch(() => {
      this.phase.value = phase;
      this.failure.value = failure;
      this.status.value = status;
      this.work.value = [];
      this.meters.value = { ...this.meters.value, steps: null };
      for (const flag of [
        this.hasFrames,
        this.paused,
        this.held,
        this.stopping,
        this.slowToStop,
        this.prompting,
      ])
        flag.value = false;
    });
  }

  /** The run's variables and its engine are gone. */
  release(): void {
    this.alive.value = this.reconnecting.value = false;
    this.meters.value = NO_METERS;
  }
}
