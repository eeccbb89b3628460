// A script can reach an experiment only when the page, which has the token, has told the server that it may.
// A yes holds while the project stays open, so that the next Run does not ask again.

import { signal } from "@preact/signals";
import { ask, ServerError } from "../../api/client.ts";
import { currentToken } from "../../api/token.ts";
import { messageOf } from "../../lib/errors.ts";
import type { Permit } from "../../protocol/sandbox.ts";
import type { Runs } from "../../run/runs.ts";

export interface Question extends Permit {
  run: string;
}

export class Permits {
  /** It stands until it is answered: a script cannot swap it under the user's click. */
  readonly question = signal<Question>();
  /** Why the answer did not reach the server. */
  readonly fault = signal("");
  /** The last one that was allowed in this project. */
  readonly inUse = signal<Permit>();
  private readonly allowed = new Set<string>();

  constructor(runs: Runs) {
    runs.subscribe((event) => {
      if (event.type === "permit") this.hear(event);
      else if (event.type === "begun" || event.type === "ended") this.show(undefined);
    });
  }

  /** For another project. */
  forget(): void {
    this.allowed.clear();
    this.inUse.value = undefined;
    this.show(undefined);
  }

  async answer(question: Question, allowed: boolean): Promise<void> {
    const { run, kind, subject } = question;
    if (allowed) this.allowed.add(keyOf(question));
    this.show(undefined); // first, since the script may have its next question before this one's reply comes
    const wasInUse = this.inUse.value;
    if (allowed) this.inUse.value = { kind, subject };
    try {
      await ask("PUT", `runs/${run}/permit`, { kind, subject, allowed });
    } catch (error) {
      if (error instanceof ServerError && error.status === 404) return; // the run has ended
      this.inUse.value = wasInUse;
      this.show(question, messageOf(error));
    }
  }

  private hear(question: Question): void {
    if (this.question.value?.run === question.run) return;
    if (this.allowed.has(keyOf(question))) void this.answer(question, true);
    else this.show(question);
  }

  private show(question: Question | undefined, fault = ""): void {
    this.question.value = question;
    this.fault.value = fault;
  }
}

function keyOf({ kind, subject }: Permit): string {
  return JSON.stringify([currentToken(), kind, subject]);
}
