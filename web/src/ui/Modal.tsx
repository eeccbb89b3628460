import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { IconButton } from "./IconButton.tsx";

interface Props {
  title: string;
  class: string;
  onClose(): void;
  children: ComponentChildren;
}

const TEXT = "textarea, input:not([type]), input[type=text], input[type=url]";
/** A form with `data-draft` keeps what is typed in it. A name and a password are meant to be forgotten. */
const NO_LOSS = "[data-draft] *, [autocomplete=username], [autocomplete$=password]";

/**
 * The browser keeps the focus inside, and gives it back. Escape closes it, and asks first if typed text would be
 * lost. A click beside it closes it too, unless it shows a field that the user has filled in.
 */
export function Modal({ title, class: kind, onClose, children }: Props) {
  const heading = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  const edited = useRef(new Set<HTMLInputElement>());
  const filled = () => [...edited.current].filter((field) => field.isConnected && field.type !== "search");
  function onEscape(event: Event): void {
    const isLoss = filled().some((field) => field.value && field.matches(TEXT) && !field.matches(NO_LOSS));
    if (!isLoss || confirm("Close this, and lose what you have typed?")) onClose();
    else event.preventDefault();
  }
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    if (!element?.querySelector("[autofocus]")) element?.focus(); // not the Close button, which comes first
    return () => element?.close();
  }, []);

  return (
    <dialog
      ref={dialog}
      class={`modal ${kind}`}
      tabIndex={-1}
      aria-labelledby={heading}
      onCancel={onEscape}
      onClose={() => dialog.current?.showModal()} // a browser lets a page refuse only one Escape in a row
      onInput={(event) => edited.current.add(event.target as HTMLInputElement)}
      onPointerDown={(event) => event.target === dialog.current && filled().length === 0 && onClose()}
    >
      <div class="modal-head">
        <h2 id={heading} class="clipped spacer">
          {title}
        </h2>
        <IconButton icon="close" label="Close" onClick={onClose} />
      </div>
      {children}
    </dialog>
  );
}
