// An address can carry whatever a script can read. So the server contacts a site for a run only when the page, which
// has the token, has answered for it. The page says yes by itself to the user's own code, and shows the site's name.

import { signal } from "@preact/signals";
import { ask, ServerError } from "../../api/client.ts";
import { messageOf } from "../../lib/errors.ts";
import type { DownloadQuestion } from "../../protocol/rest.ts";
import type { Runs } from "../../run/runs.ts";

export interface Question extends DownloadQuestion {
  run: string;
  isBorrowed: boolean;
}

export class DownloadPermits {
  /** It comes from the server, and stands until it is answered: a script cannot swap it under the user's click. */
  readonly question = signal<Question>();
  /** Why the answer did not reach the server. */
  readonly fault = signal("");
  /** The hosts that this project's scripts have been allowed, while it stays open. */
  readonly hosts = signal<readonly string[]>([]);
  /** Raised whenever a question under way would no longer be wanted. */
  private turn = 0;
  private isBusy = false;

  constructor(
    runs: Runs,
    private readonly isBorrowed: () => boolean,
  ) {
    runs.subscribe((event) => {
      if (event.type === "downloadAsked") void this.hear(event.run);
      else if (event.type === "begun" || event.type === "ended") this.drop();
    });
  }

  /** For another project. */
  forget(): void {
    this.hosts.value = [];
    this.drop();
  }

  async answer(question: Question, allowed: boolean): Promise<void> {
    const { run, host, listed } = question;
    if (allowed && !this.hosts.value.includes(host)) this.hosts.value = [...this.hosts.value, host];
    try {
      if (allowed && !listed) await ask("PUT", `downloads/hosts/${host}`);
      await ask("PUT", `runs/${run}/download-permit`, { host, allowed });
      this.drop();
    } catch (error) {
      if (error instanceof ServerError && error.status === 404) return this.drop(); // the run has ended
      this.question.value = question;
      this.fault.value = messageOf(error);
    }
  }

  /** The script repeats itself while it waits, so a word that is missed does no harm. */
  private async hear(run: string): Promise<void> {
    if (this.isBusy || this.question.value) return;
    this.isBusy = true;
    const { turn } = this;
    const asked = await ask<DownloadQuestion | null>("GET", `runs/${run}/download-permit`).catch(() => null);
    if (asked && turn === this.turn) {
      const question = { ...asked, run, isBorrowed: this.isBorrowed() };
      const isTrusted = !question.isBorrowed || this.hosts.value.includes(asked.host);
      if (asked.listed && isTrusted) await this.answer(question, true);
      else this.question.value = question;
    }
    this.isBusy = false;
  }

  private drop(): void {
    this.turn += 1;
    this.question.value = undefined;
    this.fault.value = "";
  }
}
