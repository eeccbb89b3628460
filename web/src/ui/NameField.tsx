import { useLayoutEffect, useRef } from "preact/hooks";
import { messageOf } from "../lib/errors.ts";

interface Props {
  label: string;
  value: string;
  placeholder?: string;
  maxLength?: number;
  /** The part that typing replaces. All of it, unless given. */
  selection?: [start: number, end: number];
  /** Throws if the name will not do, and the field then stays with the reason. */
  take(name: string): void;
  close(): void;
}

/** Asks for a name in place. Enter takes it; Escape, or leaving the field, drops it. */
export function NameField({ label, value, placeholder, maxLength, selection, take, close }: Props) {
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    field.current?.focus();
    field.current?.setSelectionRange(...(selection ?? [0, value.length]));
  }, []);

  function onKey(event: KeyboardEvent): void {
    const input = event.target as HTMLInputElement;
    event.stopPropagation();
    input.setCustomValidity("");
    if (event.key === "Escape") close();
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault(); // or the button that gets the focus next would be pressed
    try {
      const name = input.value.trim();
      if (name && name !== value) take(name);
      close();
    } catch (error) {
      input.setCustomValidity(messageOf(error));
      input.reportValidity();
    }
  }

  return (
    <input
      ref={field}
      class="name-field"
      aria-label={label}
      defaultValue={value}
      placeholder={placeholder}
      maxLength={maxLength}
      autocapitalize="off"
      spellcheck={false}
      onKeyDown={onKey}
      onBlur={close}
    />
  );
}
