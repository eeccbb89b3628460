// What a run tells the rest of the page, and its console.

import type { ServerError } from "../api/client.ts";
import type { CellEvent } from "../protocol/cells.ts";
import type { Changes, Failure, Permit, RunMessage, Work } from "../protocol/sandbox.ts";
import type { StageMessage } from "../protocol/stage.ts";
import { appendOutput, type ConsolePiece } from "../stage/console.ts";
import type { Ending, RunState } from "./state.ts";
import type { Tracker } from "./tracker.ts";

/** All that a run shows. After "begun", "ended" comes each time that it has nothing more to do. */
export type RunEvent =
  | { type: "begun" }
  /** The work has been sent to Python, with the project's files as they are. */
  | { type: "executing"; work: Work; tracker: Tracker }
  | { type: "output"; pieces: readonly ConsolePiece[]; skipped: boolean }
  /** `key` names the notebook's cell that it belongs to. */
  | { type: "stage"; message: StageMessage; key?: string }
  /** Each cell that has a key gets one "ended". Its frames and callbacks may add outputs after that. */
  | { type: "cell"; key: string; event: CellEvent; area?: string }
  | Changes
  | Extract<RunMessage, { type: "downloadWanted" | "prepared" }>
  | ({ type: "permit"; run: string } & Permit)
  | { type: "downloadAsked"; run: string }
  | { type: "failed"; failure: Failure }
  /** The server would not start the run. */
  | { type: "refused"; error: ServerError }
  /** A tentative run never got going: it was refused for this reason, or with none it was given up. */
  | { type: "withdrawn"; error: Error | undefined }
  | { type: "ended"; run: Ending; failure: Failure | null };

export class RunEvents {
  private readonly listeners = new Set<(event: RunEvent) => void>();

  constructor(private readonly state: RunState) {}

  /** Returns the function that unsubscribes. */
  subscribe(listener: (event: RunEvent) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  say(text: string): void {
    this.print([{ stream: "notice", text: `${text}\n` }]);
  }

  print(pieces: readonly ConsolePiece[], skipped = false): void {
    this.state.console.value = appendOutput(this.state.console.value, pieces, skipped);
    this.announce({ type: "output", pieces, skipped });
  }

  tellCell(key: string | undefined, event: CellEvent, area?: string): void {
    if (key !== undefined) this.announce({ type: "cell", key, event, ...(area && { area }) });
  }

  announce(event: RunEvent): void {
    for (const listener of this.listeners) listener(event);
  }
}
