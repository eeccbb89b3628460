// What Python waits on. One thenable serves every wait, so that a wait makes no proxy and no asyncio future.

export const canSuspend = "Suspending" in WebAssembly;

const LONGEST_TIMER_MS = 60_000;

export class Waiter {
  private resume: (() => void) | undefined;
  private timer: number | undefined;
  private isCatchingUp = false;
  // Unlike a nested timer, a message comes back at once, after the events that are already waiting.
  private readonly turn = new MessageChannel();

  constructor() {
    this.turn.port1.onmessage = () => {
      this.isCatchingUp = false;
      this.wake();
    };
  }

  /** Awaiting the waiter lasts until `wake`. That may come early, so callers look again at what they want. */
  // biome-ignore lint/suspicious/noThenProperty: being awaited is this object's purpose
  then(resume: () => void): void {
    this.resume = resume;
  }

  readonly wake = (): void => {
    if (this.isCatchingUp) return;
    if (this.timer !== undefined) clearTimeout(this.timer);
    this.timer = undefined;
    this.resume?.();
  };

  readonly wakeAfter = (ms: number): void => {
    if (ms >= 1) this.timer = setTimeout(this.wake, Math.min(ms, LONGEST_TIMER_MS));
    else this.turn.port2.postMessage(null);
  };

  /** Makes the next wait last until every event that is already waiting has been handled. */
  readonly catchUp = (): void => {
    this.isCatchingUp = true;
    this.turn.port2.postMessage(null);
  };

  /** Waits out `ms`, and always lets pending events in. */
  async pause(ms: number): Promise<void> {
    const end = performance.now() + ms;
    do {
      this.wakeAfter(end - performance.now());
      await this;
    } while (end - performance.now() >= 1);
  }
}
