// How long an interrupt is given to work, before the worker is ended.

/** Between signs of life. An engine with a long queue keeps answering; one in an endless operation does not. */
const SILENCE_MS = 3000;
const LONGEST_MS = 15_000;

export class StopDeadline {
  private readonly last = performance.now() + LONGEST_MS;
  private timer: ReturnType<typeof setTimeout>;
  private wasHeard = false;

  constructor(private readonly onPassed: () => void) {
    this.timer = setTimeout(onPassed, SILENCE_MS);
  }

  heard(): void {
    this.wasHeard = true;
    this.extend();
  }

  /** Does nothing for a worker that has not heard the interrupt: without JSPI it never will. */
  extend(): void {
    if (!this.wasHeard) return;
    this.cancel();
    this.timer = setTimeout(this.onPassed, Math.min(SILENCE_MS, this.last - performance.now()));
  }

  cancel(): void {
    clearTimeout(this.timer);
  }
}
