// How Python waits. It writes `run_sync(waiter.promise)` after `waiter.arm(ms)`: a promise read from a
// property stays a plain promise, where one returned by a call would be wrapped in an asyncio future.

export const canSuspend = "Suspending" in WebAssembly;

export class Waiter {
  promise: Promise<void> = Promise.resolve();
  private resolve: (() => void) | undefined;
  private timer: number | undefined;
  // Unlike a nested timer, a message comes back at once, after the events that are already waiting.
  private readonly turn = new MessageChannel();

  constructor() {
    this.turn.port1.onmessage = this.wake;
  }

  /** Renews `promise`. It resolves at `wake`, or after `ms` unless that is negative; callers look again why. */
  readonly arm = (ms: number): void => {
    this.promise = new Promise((resolve) => {
      this.resolve = resolve;
    });
    if (ms >= 1) this.timer = setTimeout(this.wake, Math.min(ms, 60_000));
    else if (ms >= 0) this.turn.port2.postMessage(null);
  };

  readonly wake = (): void => {
    if (this.timer !== undefined) clearTimeout(this.timer);
    this.timer = undefined;
    this.resolve?.();
  };

  /** Waits out `ms`, and always lets pending events in. */
  async pause(ms: number): Promise<void> {
    const end = performance.now() + ms;
    do {
      this.arm(Math.max(0, end - performance.now()));
      await this.promise;
    } while (end - performance.now() >= 1);
  }
}
