import { useState } from "preact/hooks";
import { messageOf } from "./errors.ts";

export interface Task {
  isBusy: boolean;
  /** Why the last attempt failed, or nothing. */
  fault: string;
  attempt(work: () => Promise<unknown>): Promise<void>;
}

export function useTask(): Task {
  const [isBusy, setBusy] = useState(false);
  const [fault, setFault] = useState("");
  async function attempt(work: () => Promise<unknown>): Promise<void> {
    setBusy(true);
    setFault("");
    await work().catch((error) => setFault(messageOf(error)));
    setBusy(false);
  }
  return { isBusy, fault, attempt };
}
