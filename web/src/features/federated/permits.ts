// A script can reach an experiment only when the page, which has the token, has told the server that it may.
// A yes holds while the project stays open, so that the next Run does not ask again.

import { request, ServerError } from "../../api/client.ts";
import { currentToken } from "../../api/token.ts";
import type { Store } from "../../app/store.ts";
import { messageOf } from "../../lib/errors.ts";
import { Watched } from "../../lib/watched.ts";
import type { Permit } from "../../protocol/sandbox.ts";
import type { Runs } from "../../run/runs.ts";

export interface Question extends Permit {
  run: string;
}

export class Permits extends Watched {
  /** It stands until it is answered: a script cannot swap it under the user's click. */
  question: Question | undefined;
  /** Why the answer did not reach the server. */
  fault = "";
  /** The last one that was allowed in this project. */
  inUse: Permit | undefined;
  private readonly allowed = new Set<string>();

  constructor(store: Store, runs: Runs) {
    super();
    let { opened } = store.state;
    store.subscribe((state) => {
      if (state.opened === opened) return;
      opened = state.opened;
      this.allowed.clear();
      this.inUse = undefined;
      this.show(undefined);
    });
    runs.subscribe((event) => {
      if (event.type === "permit") this.hear(event);
      else if (event.type === "begun" || event.type === "ended") this.show(undefined);
    });
  }

  async answer(question: Question, allowed: boolean): Promise<void> {
    const { run, kind, subject } = question;
    if (allowed) this.allowed.add(keyOf(question));
    this.show(undefined); // first, since the script may have its next question before this one's reply comes
    const wasInUse = this.inUse;
    if (allowed) this.inUse = { kind, subject };
    try {
      await request(`runs/${run}/permit`, {
        method: "PUT",
        body: JSON.stringify({ kind, subject, allowed }),
      });
    } catch (error) {
      if (error instanceof ServerError && error.status === 404) return; // the run has ended
      this.inUse = wasInUse;
      this.show(question, messageOf(error));
    }
  }

  private hear(question: Question): void {
    if (this.question?.run === question.run) return;
    if (this.allowed.has(keyOf(question))) void this.answer(question, true);
    else this.show(question);
  }

  private show(question: Question | undefined, fault = ""): void {
    this.question = question;
    this.fault = fault;
    this.changed();
  }
}

function keyOf({ kind, subject }: Permit): string {
  return JSON.stringify([currentToken(), kind, subject]);
}
