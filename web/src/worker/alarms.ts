// Timers that also fire while Python is busy, so that `print` followed by `while True: pass` is still seen.
//
// CPython reads the first element of Pyodide's interrupt buffer every few dozen jumps and calls. Ours is a
// getter, which gives JavaScript a turn. That costs Python some speed, so it is only there while an alarm is set.

import type { PyodideAPI } from "pyodide";

const CHECK_MS = 15;

/** Runs when due. While Python is busy it must not call Python, but may return a signal's number to raise there. */
export type Task = (pythonIsBusy: boolean) => number | undefined;

export class Alarms {
  private readonly due = new Map<Task, number>();
  private timer: number | undefined;
  private readonly probe = Object.defineProperty({}, 0, {
    get: () => this.ring(true),
    set: () => {},
  }) as Int32Array;

  constructor(private readonly pyodide: PyodideAPI) {}

  /** Sets a task's alarm, or moves it. */
  set(task: Task, delayMs: number): void {
    this.due.set(task, performance.now() + delayMs);
    if (this.timer !== undefined) return;
    this.timer = setInterval(() => this.ring(false), CHECK_MS);
    this.pyodide.setInterruptBuffer(this.probe);
  }

  private ring(pythonIsBusy: boolean): number {
    if (this.due.size === 0) {
      clearInterval(this.timer);
      this.timer = undefined;
      this.pyodide.setInterruptBuffer(undefined as unknown as Int32Array);
    }
    const now = performance.now();
    for (const [task, time] of this.due) {
      if (time > now) continue;
      this.due.delete(task);
      const signal = task(pythonIsBusy);
      if (signal) return signal;
    }
    return 0;
  }
}
