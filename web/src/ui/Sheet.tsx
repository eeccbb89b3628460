import type { ComponentChildren } from "preact";
import { Modal } from "./Modal.tsx";
import "./sheet.css";

interface Props {
  title: string;
  class?: string;
  onClose(): void;
  children: ComponentChildren;
}

/** A dialog that lists things, and shows one of them or makes another. */
export function Sheet({ class: kind = "", children, ...modal }: Props) {
  return (
    <Modal class={`sheet ${kind}`} {...modal}>
      <div class="modal-body stack">{children}</div>
    </Modal>
  );
}
