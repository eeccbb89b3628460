import { useLayoutEffect, useRef } from "preact/hooks";
import { LIMITS } from "../protocol.ts";

/** Where a line for `input()` is typed. `onLine` gets it with its newline, or nothing to end the input. */
export function Prompt({ onLine }: { onLine: (line: string) => void }) {
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    // A script must not get keys that were meant for the editor.
    if (!document.activeElement?.matches("input, [contenteditable]")) field.current?.focus();
  }, []);

  function submit(event: Event): void {
    event.preventDefault();
    onLine(`${field.current?.value ?? ""}\n`);
  }

  function endOnCtrlD(event: KeyboardEvent): void {
    if (event.key !== "d" || !event.ctrlKey) return;
    event.preventDefault();
    onLine("");
  }

  return (
    <form class="prompt" onSubmit={submit}>
      <input
        ref={field}
        data-testid="prompt"
        aria-label="Input for the script"
        placeholder="The script is waiting for input. Enter sends it; Ctrl+D ends it."
        maxLength={LIMITS.lineChars}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        onKeyDown={endOnCtrlD}
      />
    </form>
  );
}
