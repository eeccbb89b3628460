// The fields and messages that forms are made of.

import type { ComponentChildren, ComponentProps } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";
import { Button } from "./Button.tsx";
import { Select, type SelectProps } from "./Select.tsx";
import "./fields.css";

const COPIED_MS = 2000;

export function Field({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: its child is the control
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

export function InputField({ label, ...input }: { label: string } & ComponentProps<"input">) {
  return (
    <Field label={label}>
      <input {...input} />
    </Field>
  );
}

export function SelectField<Value extends string | number>({
  label,
  ...select
}: { label: string } & SelectProps<Value>) {
  return (
    <Field label={label}>
      <Select {...select} />
    </Field>
  );
}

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

/** A form's last row. */
export function Submit({ verb, disabled, cancel }: { verb: string; disabled: boolean; cancel(): void }) {
  return (
    <div class="actions">
      <Button class="quiet" onClick={cancel}>
        Cancel
      </Button>
      <Button type="submit" class="primary" disabled={disabled}>
        {verb}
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
