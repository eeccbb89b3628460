import { useEffect, useState } from "preact/hooks";
import { useTask } from "../../share/hooks.ts";
import { messageOf } from "../../util.ts";
import { ask } from "../requests.ts";

const PAUSE_MS = 2000;

export interface Polled<Answer> {
  answer: Answer | undefined;
  fault: string;
  /** Does something, and asks again at once. */
  act(work: () => Promise<unknown>): Promise<void>;
}

/** A route's answer, kept fresh while the tab is in view. */
export function usePolled<Answer>(path: string): Polled<Answer> {
  const [answer, setAnswer] = useState<Answer>();
  const [failure, setFailure] = useState("");
  const [round, setRound] = useState(0);
  const { fault, attempt } = useTask();
  useEffect(() => {
    let isWanted = true;
    let timer: ReturnType<typeof setTimeout>;
    async function poll(isFirst = false): Promise<void> {
      try {
        const fresh = isFirst || !document.hidden ? await ask<Answer>("GET", path) : undefined;
        if (isWanted && fresh) setAnswer(fresh);
        setFailure("");
      } catch (error) {
        setFailure(messageOf(error));
      }
      if (isWanted) timer = setTimeout(poll, PAUSE_MS);
    }
    void poll(true);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [path, round]);
  const act = (work: () => Promise<unknown>) => attempt(work).then(() => setRound((count) => count + 1));
  return { answer, fault: fault || failure, act };
}
