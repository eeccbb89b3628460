// The script's history as it last told of it, and where the user has put the scrubber.

import { signal } from "@preact/signals";
import type { History, Rewind } from "../../protocol/history.ts";

/** Shared, since one script hears the scrubbers of all a notebook's cells. */
let requests = 0;

export class Timeline {
  readonly history = signal<History>();
  /** The step under the scrubber, which the script may not be showing yet. Null is the end. */
  readonly wanted = signal<number | null>(null);
  private revision = 0;

  constructor(private readonly send: (request: Rewind) => void) {}

  ask(action: Rewind["action"], step = this.wanted.value): void {
    this.wanted.value = action === "show" || action === "save" ? step : null;
    this.revision = ++requests;
    this.send({ kind: "rewind", action, step, revision: this.revision });
  }

  receive(history: History): void {
    this.history.value = history.steps.length > 0 ? history : undefined;
    // An answer to an earlier request would pull the scrubber back under the finger.
    if (history.revision >= this.revision) this.wanted.value = history.shown?.step ?? null;
  }

  reset(): void {
    this.history.value = undefined;
    this.wanted.value = null;
    this.revision = 0;
  }
}
