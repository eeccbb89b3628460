// Timers that also fire while Python is busy, so that `print` followed by `while True: pass` is still seen.
//
// CPython reads the first element of Pyodide's interrupt buffer every few dozen jumps and calls. Ours is a
// getter, which gives JavaScript a turn. It only looks at the clock, and is there only while an alarm is set.

import type { PyodideAPI } from "pyodide";

const CHECK_MS = 15;

/** Runs when due. While Python is busy it must not call Python, but may return a signal's number to raise there. */
export type Task = (pythonIsBusy: boolean) => number | undefined;

export class Alarms {
  private readonly due = new Map<Task, number>();
  private earliest = 0;
  private timer: ReturnType<typeof setInterval> | undefined;
  private readonly probe = Object.defineProperty({}, 0, {
    get: () => (Date.now() < this.earliest ? 0 : this.ring(true)),
    set: () => {},
  }) as Int32Array;

  constructor(private readonly pyodide: PyodideAPI) {}

  /** Sets a task's alarm, or moves it. */
  set(task: Task, delayMs: number): void {
    this.due.set(task, performance.now() + delayMs);
    this.earliest = 0;
    if (this.timer !== undefined) return;
    this.timer = setInterval(() => this.ring(false), CHECK_MS);
    this.pyodide.setInterruptBuffer(this.probe);
  }

  cancel(task: Task): void {
    this.due.delete(task);
  }

  private ring(pythonIsBusy: boolean): number {
    if (this.due.size === 0) {
      clearInterval(this.timer);
      this.timer = undefined;
      this.pyodide.setInterruptBuffer(undefined as unknown as Int32Array);
    }
    const now = performance.now();
    for (const [task, time] of [...this.due]) {
      if (time > now) continue;
      this.due.delete(task);
      const signal = task(pythonIsBusy);
      if (signal) return signal;
    }
    // The wall clock is the quicker one to read. If it jumps, the next ring sets this right.
    this.earliest = Date.now() + Math.min(CHECK_MS, ...Array.from(this.due.values(), (time) => time - now));
    return 0;
  }
}
