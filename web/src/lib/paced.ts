// Lets a view follow a signal that may change faster than it can be drawn.

import type { ReadonlySignal } from "@preact/signals";
import { useLayoutEffect, useReducer, useRef } from "preact/hooks";

/** In a flood, a view waits this many times as long as it last took to draw. */
const WAIT_PER_MS = 8;
/** And this long for the layout and the painting, which are not seen here, and take their time from the script. */
const WAIT_FOR_PAINT_MS = 120;
/** So much waiting is forgiven, which lets occasional changes show at once. */
const CREDIT_MS = 400;
const LONGEST_WAIT_MS = 1000;

/** The signal's latest value. A change to one of the `urgent` signals draws the view at once. */
export function usePaced<T>(source: ReadonlySignal<T>, ...urgent: ReadonlySignal<unknown>[]): T {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const value = source.peek();
  const pace = useRef({ value, dueAt: 0 }).current;
  const began = performance.now();
  for (const each of urgent) void each.value;
  pace.value = value;

  useLayoutEffect(() => {
    const now = performance.now();
    const dueAt = Math.max(pace.dueAt, now - CREDIT_MS) + WAIT_PER_MS * (now - began);
    pace.dueAt = Math.min(dueAt, now + LONGEST_WAIT_MS);
  });

  useLayoutEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    function catchUp(): void {
      timer = undefined;
      if (source.peek() === pace.value) return;
      const now = performance.now();
      if (pace.dueAt > now) {
        timer = setTimeout(catchUp, pace.dueAt - now);
        return;
      }
      pace.dueAt = Math.max(pace.dueAt, now - CREDIT_MS) + WAIT_FOR_PAINT_MS;
      redraw();
    }
    const unsubscribe = source.subscribe(() => void (timer ?? catchUp()));
    return () => {
      unsubscribe();
      clearTimeout(timer);
    };
  }, [source]);
  return value;
}
