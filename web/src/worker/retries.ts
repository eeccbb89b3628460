// How long to keep trying to reach a run. torchyard_client/transport/retries.py explains the rules.

const RESUME_MS = 12 * 3_600_000;
const REFUSED_MS = 6_000;
const NOTICE_MS = 2_000;
const LONGEST_PAUSE_MS = 1_000;
const SLEEP_MS = 30_000;
const WAKING_MS = 120_000;
const THIS_MACHINE = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/**
 * A browser does not say why a connection failed. Where nothing listens it fails at once, but so it does while a
 * network is coming back. Only on this machine is there no network to blame.
 */
export function seemsRefused(url: string, triedAt: number): boolean {
  return THIS_MACHINE.test(new URL(url).hostname) && navigator.onLine && performance.now() - triedAt < 1_000;
}

export class SleepWatch {
  private lookedAt = Date.now(); // `performance.now` may stand still in a sleep
  private wokeAt = Number.NEGATIVE_INFINITY;

  /** Must be called often. Says whether there was a sleep since the last call. */
  look(): boolean {
    const [before, now] = [this.lookedAt, Date.now()];
    this.lookedAt = now;
    if (now - before > SLEEP_MS) this.wokeAt = now;
    return this.wokeAt === now;
  }

  hasJustWoken(): boolean {
    this.look();
    return this.lookedAt - this.wokeAt < WAKING_MS;
  }
}

interface Outage {
  url: string;
  sleeps: SleepWatch;
  /** The connection fell silent before it dropped. */
  wasSilent: boolean;
  onNoticed(): void;
}

/** What `attempt` gives at last, or nothing when it is time to give up. */
export async function keepTrying<Result>(
  attempt: () => Promise<Result | undefined>,
  { url, sleeps, wasSilent, onNoticed }: Outage,
): Promise<Result | undefined> {
  const notice = setTimeout(onNoticed, NOTICE_MS);
  let wasAway = wasSilent;
  for (let pause = 50, waited = pause; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS), waited += pause) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const triedAt = performance.now();
    const result = await attempt();
    wasAway ||= !seemsRefused(url, triedAt) || sleeps.hasJustWoken();
    if (result || waited > (wasAway ? RESUME_MS : REFUSED_MS)) {
      clearTimeout(notice);
      return result;
    }
  }
}
