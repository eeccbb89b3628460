import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { LIMITS } from "../protocol/limits.ts";
import { History, nextIndent } from "./typing.ts";

const MAX_ROWS = 8;
const AS_TYPED = {
  autocomplete: "off",
  autocapitalize: "off",
  autocorrect: "off",
  spellcheck: false,
} as const;

interface PromptProps {
  hidden: boolean;
  disabled: boolean;
  hasVariables: boolean;
  onSource(source: string): void;
}

/** Where Python is typed, to run among the run's variables. */
export function Prompt({ hidden, disabled, hasVariables, onSource }: PromptProps) {
  const [history] = useState(() => new History());
  const [rows, setRows] = useState(1);
  const fitRows = ({ value }: HTMLTextAreaElement) => setRows(Math.min(value.split("\n").length, MAX_ROWS));

  function onEnter(field: HTMLTextAreaElement, wantsNewLine: boolean): void {
    const { value, selectionStart, selectionEnd } = field;
    const indent = nextIndent(wantsNewLine ? value.slice(0, selectionStart) : value);
    if (wantsNewLine || indent !== null) {
      field.setRangeText(`\n${indent ?? ""}`, selectionStart, selectionEnd, "end");
    } else if (value.trim()) {
      const source = value.includes("\n") ? value.trimEnd() : value.trim();
      history.add(source);
      field.value = "";
      onSource(source);
    }
  }

  function onKey(event: KeyboardEvent): void {
    const field = event.target as HTMLTextAreaElement;
    const { value, selectionStart } = field;
    if (event.isComposing) return;
    if (event.key === "Enter") onEnter(field, event.shiftKey);
    else if (event.key === "ArrowUp" && !value.slice(0, selectionStart).includes("\n")) {
      field.value = history.move(-1, value);
    } else if (event.key === "ArrowDown" && !value.slice(selectionStart).includes("\n")) {
      field.value = history.move(1, value);
    } else return;
    event.preventDefault();
    fitRows(field);
  }

  return (
    <div class="prompt" hidden={hidden}>
      <span aria-hidden="true">&gt;&gt;&gt;</span>
      <textarea
        data-testid="python-prompt"
        aria-label="Python prompt"
        placeholder={hasVariables ? "Look at a variable, or try a line" : "Try a line of Python"}
        rows={rows}
        wrap="off"
        maxLength={LIMITS.lineChars}
        disabled={disabled}
        {...AS_TYPED}
        onKeyDown={onKey}
        onInput={(event) => fitRows(event.currentTarget)}
      />
    </div>
  );
}

/** Where a line for `input()` is typed. `onLine` gets it with its newline, or nothing to end the input. */
export function InputLine({ onLine }: { onLine: (line: string) => void }) {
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
    <form class="prompt asking" onSubmit={submit}>
      <span aria-hidden="true">input</span>
      <input
        ref={field}
        data-testid="prompt"
        aria-label="Input for the script"
        placeholder="The script is waiting. Enter sends a line; Ctrl+D ends the input."
        maxLength={LIMITS.lineChars}
        {...AS_TYPED}
        onKeyDown={endOnCtrlD}
      />
    </form>
  );
}
