import { useLayoutEffect, useState } from "preact/hooks";
import type { State } from "../app/state.ts";
import type { Store } from "../app/store.ts";
import { messageOf } from "./errors.ts";

/** The store's state, for a view that is not given it. */
export function useStore(store: Store): State {
  const [, setState] = useState(store.state);
  useLayoutEffect(() => store.subscribe(setState), [store]);
  return store.state;
}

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
