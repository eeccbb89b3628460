// The fields and messages that forms are made of.

import type { ComponentChildren } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";
import { Button } from "./Button.tsx";
import "./fields.css";

const COPIED_MS = 2000;

interface CopyProps {
  label: string;
  text: string;
  rows?: number;
  isPrimary?: boolean;
}

/** Text to take away, with the button that copies it. */
export function CopyField({ label, text, rows, isPrimary }: CopyProps) {
  const id = useId();
  const field = useRef<HTMLInputElement & HTMLTextAreaElement>(null);
  const [copied, setCopied] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setCopied(undefined), COPIED_MS);
    return () => clearTimeout(timer);
  }, [copied]);

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(text);
    } catch {
      // A page on plain http has no `clipboard`. If this fails too, the text is at least selected.
      field.current?.select();
      if (document.execCommand("copy")) setCopied(text);
    }
  }

  const shared = { id, ref: field, value: text, readOnly: true, onFocus: () => field.current?.select() };
  return (
    <div class="copy-field">
      <label for={id}>{label}</label>
      {rows ? <textarea {...shared} rows={rows} /> : <input {...shared} />}
      <Button
        class={isPrimary ? "primary" : ""}
        icon={copied === text ? "check" : "copy"}
        aria-live="polite"
        onClick={copy}
      >
        {copied === text ? "Copied" : "Copy"}
      </Button>
    </div>
  );
}

interface CheckProps {
  label: string;
  checked: boolean;
  disabled?: boolean;
  onChange(checked: boolean): void;
  children?: ComponentChildren;
}

/** A checkbox, with a line of detail under its label. */
export function Check({ label, checked, disabled, onChange, children }: CheckProps) {
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={checked && !disabled}
        disabled={disabled}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      <span>{label}</span>
      {children && <small>{children}</small>}
    </label>
  );
}
