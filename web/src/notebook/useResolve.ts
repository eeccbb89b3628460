import { effect } from "@preact/signals";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Resolve } from "./addresses.ts";

/** Gives a new function when a file that the last one was asked for has come, gone or changed, and only then. */
export function useResolve(given: Resolve | undefined): Resolve {
  const latest = useRef(given);
  latest.current = given;
  const [answers, setAnswers] = useState(() => new Map<string, unknown>());
  useEffect(() =>
    effect(() => {
      if ([...answers].some(([path, file]) => latest.current?.(path) !== file)) setAnswers(new Map());
    }),
  );
  return useMemo(
    () => (path) => {
      const file = latest.current?.(path);
      answers.set(path, file);
      return file;
    },
    [answers],
  );
}
