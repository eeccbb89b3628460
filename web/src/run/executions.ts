// The work that a run has been given, and whose turn it is. torchyard_client/runner/kernel.py is the other end.

import type { CellStatus } from "../protocol/cells.ts";
import type { Work } from "../protocol/sandbox.ts";

const MAX_WAITING = 10_000;

export const keyOf = (work: Work): string | undefined => (work.kind === "cell" ? work.key : undefined);

export class Executions {
  private readonly sent = new Map<number, Work>();
  private waiting: Work[] = [];
  private lastId = 0;
  private readonly keys = new Set<string>();

  /** `onEnded` hears once of each cell that has a key, however it ends. */
  constructor(private readonly onEnded: (key: string, status: CellStatus) => void) {}

  get all(): Work[] {
    return [...this.sent.values(), ...this.waiting];
  }

  /** Whether code is running, other than frames. */
  isBusy(hasFrames: boolean): boolean {
    return this.sent.size > (hasFrames ? 1 : 0);
  }

  /** Whether the kernel has been given this cell, and so may write to it. */
  knows(key: string): boolean {
    return this.keys.has(key);
  }

  isWaiting(work: Work): boolean {
    return this.waiting.includes(work);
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
    const key = keyOf(work);
    if (key !== undefined) this.keys.add(key);
    return { id: this.lastId, work };
  }

  /** Gives the execution's work, or nothing if no such execution is running. */
  finish(id: number, status: CellStatus): Work | undefined {
    const work = this.sent.get(id);
    this.sent.delete(id);
    if (work) this.end([work], status);
    return work;
  }

  /** Cells that were to follow one that failed would only fail too. A question at the prompt is still of use. */
  dropWaiting(except?: Work["kind"]): void {
    const dropped = this.waiting.filter(({ kind }) => kind !== except);
    this.waiting = this.waiting.filter(({ kind }) => kind === except);
    this.end(dropped, "dropped");
  }

  /** The run is over. */
  close(status: CellStatus): void {
    for (const id of [...this.sent.keys()]) this.finish(id, status);
    this.dropWaiting();
  }

  private end(works: Work[], status: CellStatus): void {
    for (const key of works.map(keyOf)) if (key !== undefined) this.onEnded(key, status);
  }
}
