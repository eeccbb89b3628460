import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { IconButton } from "./IconButton.tsx";

interface Props {
  title: string;
  class: string;
  onClose(): void;
  children: ComponentChildren;
}

/**
 * The browser keeps the focus inside, closes it on Escape, and gives the focus back. A click beside it closes it
 * too, unless it shows a field that the user has filled in.
 */
export function Modal({ title, class: kind, onClose, children }: Props) {
  const heading = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  const edited = useRef(new Set<HTMLInputElement>());
  const holdsInput = () => [...edited.current].some((field) => field.isConnected && field.type !== "search");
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
      onCancel={onClose}
      onInput={(event) => edited.current.add(event.target as HTMLInputElement)}
      onPointerDown={(event) => event.target === dialog.current && !holdsInput() && onClose()}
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
