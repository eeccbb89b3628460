// A question that a script has caused, and that it must not be able to answer for the user.

import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Button } from "./Button.tsx";
import "./consent.css";

const SETTLE_MS = 700;
const INPUTS = ["pointerdown", "keydown"];

/**
 * Whether the user has let go for a moment since `subject` changed. A script can have them clicking away at its
 * canvas, just where a button is about to appear.
 */
export function useSettled(subject: string | undefined): boolean {
  const [settled, setSettled] = useState<{ subject: string | undefined }>();
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const stop = () => {
      clearTimeout(timer);
      for (const type of INPUTS) removeEventListener(type, restart, true);
    };
    function restart(): void {
      clearTimeout(timer);
      timer = setTimeout(() => {
        stop();
        setSettled({ subject });
      }, SETTLE_MS);
    }
    for (const type of INPUTS) addEventListener(type, restart, true);
    setSettled(undefined);
    restart();
    return stop;
  }, [subject]);
  return settled !== undefined && settled.subject === subject;
}

interface Props {
  /** Without it there is nothing to allow. */
  verb: string | undefined;
  onAnswer(allowed: boolean): void;
  children: ComponentChildren;
}

export function Consent({ verb, onAnswer, children }: Props) {
  const hasSettled = useSettled(verb);
  return (
    <div class="strip consent" role="alert">
      <p>{children}</p>
      {verb && (
        <Button class="primary" disabled={!hasSettled} onClick={() => onAnswer(true)}>
          {verb}
        </Button>
      )}
      <Button onClick={() => onAnswer(false)}>{verb ? "Refuse" : "Close"}</Button>
    </div>
  );
}
