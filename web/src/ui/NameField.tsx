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

/** Asks for a name in place. Enter or leaving the field takes it, and only Escape drops it. */
export function NameField({ label, value, placeholder, maxLength, selection, take, close }: Props) {
  const field = useRef<HTMLInputElement>(null);
  const isClosed = useRef(false); // a field that is taken away loses the focus too
  useLayoutEffect(() => {
    field.current?.focus();
    field.current?.setSelectionRange(...(selection ?? [0, value.length]));
    return () => {
      isClosed.current = true;
    };
  }, []);

  function finish(): void {
    isClosed.current = true;
    close();
  }

  function submit(input: HTMLInputElement): void {
    try {
      const name = input.value.trim();
      if (name && name !== value) take(name);
      finish();
    } catch (error) {
      input.setCustomValidity(messageOf(error));
      input.reportValidity();
    }
  }

  function onKey(event: KeyboardEvent): void {
    event.stopPropagation();
    if (event.isComposing) return;
    if (event.key === "Escape") finish();
    if (event.key !== "Enter") return;
    event.preventDefault(); // or the button that gets the focus next would be pressed
    submit(event.target as HTMLInputElement);
  }

  /** A look at another window is no answer. A name that was refused stays, and lets the focus go. */
  function onBlur(input: HTMLInputElement): void {
    if (!isClosed.current && document.hasFocus() && input.validity.valid) submit(input);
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
      onInput={(event) => event.currentTarget.setCustomValidity("")}
      onBlur={(event) => onBlur(event.currentTarget)}
    />
  );
}
