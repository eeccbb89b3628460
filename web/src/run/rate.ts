import { LIMITS } from "../protocol/limits.ts";

/** Counts messages over windows of a second or more, so that a page that was held up is not alarmed. */
export class RateLimit {
  private windowStart = performance.now();
  private left: number = LIMITS.messagesPerSecond;

  count(): void {
    const seconds = (performance.now() - this.windowStart) / 1000;
    if (seconds >= 1) {
      this.windowStart = performance.now();
      this.left = seconds * LIMITS.messagesPerSecond;
    }
    this.left -= 1;
    if (this.left < 0) {
      throw new Error(`The script sent the page more than ${LIMITS.messagesPerSecond} messages a second.`);
    }
  }
}
