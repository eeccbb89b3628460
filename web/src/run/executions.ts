// The work that a run has been given, and whose turn it is. torchyard_client/runner/kernel.py is the other end.

import type { Work } from "../protocol/sandbox.ts";

const MAX_WAITING = 500;

export class Executions {
  private readonly sent = new Map<number, Work>();
  private waiting: Work[] = [];
  private lastId = 0;

  get all(): Work[] {
    return [...this.sent.values(), ...this.waiting];
  }

  /** Says whether there was room. */
  add(work: Work): boolean {
    return this.waiting.length < MAX_WAITING && this.waiting.push(work) > 0;
  }

  /** The work that can be sent now, if any. A second execution runs between frames, or while the first is paused. */
  take(hasFrames: boolean, held: boolean): { id: number; work: Work } | undefined {
    const index = this.waiting.findIndex(
      ({ kind }) =>
        this.sent.size === 0 || (this.sent.size === 1 && (hasFrames || (held && kind === "prompt"))),
    );
    const [work] = index < 0 ? [] : this.waiting.splice(index, 1);
    if (!work) return undefined;
    this.lastId += 1;
    this.sent.set(this.lastId, work);
    return { id: this.lastId, work };
  }

  /** Gives the execution's work, or nothing if no such execution is running. */
  finish(id: number): Work | undefined {
    const work = this.sent.get(id);
    this.sent.delete(id);
    return work;
  }

  /** Cells that were to follow one that failed would only fail too. A question at the prompt is still of use. */
  dropWaiting(except?: Work["kind"]): void {
    this.waiting = this.waiting.filter(({ kind }) => kind === except);
  }
}
