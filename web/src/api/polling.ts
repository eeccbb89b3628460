import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../lib/errors.ts";
import { useTask } from "../lib/task.ts";
import { ask } from "./client.ts";

const PAUSE_MS = 2000;

export interface Polled<Answer> {
  answer: Answer | undefined;
  fault: string;
  /** Does something, and asks again at once. */
  act(work: () => Promise<unknown>): Promise<void>;
}

/** A route's answer, kept fresh while the tab is in view. */
export function usePolled<Answer>(path: string): Polled<Answer> {
  const { answer, fault: failure, refresh } = useRefreshed(path, () => ask<Answer>("GET", path), PAUSE_MS);
  const { fault, attempt } = useTask();
  return { answer, fault: fault || failure, act: (work) => attempt(work).then(refresh) };
}

export interface Refreshed<Answer> {
  answer: Answer | undefined;
  fault: string;
  refresh(): void;
}

/** What `load` gives for `subject`, kept fresh while the tab is in view. It can build on its last answer. */
export function useRefreshed<Answer>(
  subject: string,
  load: (last: Answer | undefined) => Promise<Answer>,
  pauseMs: number,
): Refreshed<Answer> {
  const [answer, setAnswer] = useState<Answer>();
  const [fault, setFault] = useState("");
  const [round, setRound] = useState(0);
  useEffect(() => {
    let isWanted = true;
    let last = answer;
    let timer: ReturnType<typeof setTimeout>;
    async function poll(isFirst = false): Promise<void> {
      try {
        if (isFirst || !document.hidden) last = await load(last);
        if (isWanted) setAnswer(last);
        setFault("");
      } catch (error) {
        setFault(messageOf(error));
      }
      if (isWanted) timer = setTimeout(poll, pauseMs);
    }
    void poll(true);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [subject, round]);
  return { answer, fault, refresh: () => setRound((count) => count + 1) };
}
