// How often output may go to the page: at once while it is rare, and a few times a second in a flood.

const BURST_MESSAGES = 50;
export const MESSAGE_MS = 50;

export class Pace {
  /** When the messages sent so far would all have gone, had they gone at the steady rate. */
  private paidUntil = 0;

  /** How long a message should wait. Zero or less means not at all. */
  get delay(): number {
    return this.paidUntil - performance.now() - BURST_MESSAGES * MESSAGE_MS;
  }

  /** A message has gone, which will take the page `extraMs` more than a usual one. */
  pay(extraMs = 0): void {
    const now = performance.now();
    const owed = Math.min(Math.max(this.paidUntil, now), now + BURST_MESSAGES * MESSAGE_MS);
    this.paidUntil = owed + MESSAGE_MS + extraMs;
  }
}
