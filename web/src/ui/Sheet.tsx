import type { ComponentChildren } from "preact";
import { Modal } from "./Modal.tsx";
import "./sheet.css";

interface Row {
  key: string;
  title: string;
  detail: string;
  choose(): void;
}

interface ListingProps {
  label: string;
  rows: Row[];
  /** Shown while there are no rows. */
  empty: ComponentChildren;
}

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

export function Listing({ label, rows, empty }: ListingProps) {
  if (rows.length === 0) return empty;
  return (
    <ul class="listing" aria-label={label}>
      {rows.map(({ key, title, detail, choose }) => (
        <li key={key}>
          <button type="button" onClick={choose}>
            <strong class="clipped">{title}</strong>
            <small>{detail}</small>
          </button>
        </li>
      ))}
    </ul>
  );
}
