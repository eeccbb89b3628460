import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../lib/errors.ts";
import { useTask } from "../lib/task.ts";
import { ask } from "./client.ts";

const PAUSE_MS = 2000;

export interface Polled<Answer> {
  answer: Answer | undefined;
  fault: string;
  /** Asks again at once. */
  refresh(): void;
}

export interface PolledRoute<Answer> extends Polled<Answer> {
  /** Does something, and asks again at once. */
  act(work: () => Promise<unknown>): Promise<void>;
}

/** A route's answer, kept fresh while the tab is in view. */
export function usePolled<Answer>(path: string): PolledRoute<Answer> {
  const polled = usePolling(path, () => ask<Answer>("GET", path), PAUSE_MS);
  const { fault, attempt } = useTask();
  return { ...polled, fault: fault || polled.fault, act: (work) => attempt(work).then(polled.refresh) };
}

/**
 * What `load` gives for `subject`, kept fresh while the tab is in view. It can build on its last answer.
 * Polling rests while there is no subject, and ends at an error for which `retryMs` gives no time.
 */
export function usePolling<Answer>(
  subject: string | undefined,
  load: (last: Answer | undefined) => Promise<Answer>,
  pauseMs: number,
  retryMs: (error: unknown) => number | undefined = () => pauseMs,
): Polled<Answer> {
  const [answer, setAnswer] = useState<Answer>();
  const [fault, setFault] = useState("");
  const [round, setRound] = useState(0);
  useEffect(() => {
    if (subject === undefined) return;
    let isWanted = true;
    let last = answer;
    let timer: ReturnType<typeof setTimeout>;
    async function poll(isFirst = false): Promise<void> {
      let pause: number | undefined = pauseMs;
      try {
        if (isFirst || !document.hidden) last = await load(last);
        if (isWanted) setAnswer(last);
        setFault("");
      } catch (error) {
        setFault(messageOf(error));
        pause = retryMs(error);
      }
      if (isWanted && pause !== undefined) timer = setTimeout(poll, pause);
    }
    void poll(true);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [subject, round]);
  return { answer, fault, refresh: () => setRound((count) => count + 1) };
}
