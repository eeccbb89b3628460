import { IconButton } from "../../ui/IconButton.tsx";
import type { CellProps } from "./editing/editor.ts";

interface Props extends Omit<CellProps, "number"> {
  part: "output" | "section";
  label: string;
  isClosed: boolean;
  isActive: boolean;
}

/** The chevron in a cell's margin. */
export function FoldButton({ editor, cell, part, label, isClosed, isActive }: Props) {
  return (
    <IconButton
      class={part === "output" ? "cell-fold cell-output-fold" : "cell-fold"}
      icon="chevron"
      label={label}
      aria-expanded={!isClosed}
      tabIndex={isActive ? 0 : -1}
      onClick={() => editor.fold([cell], part, !isClosed)}
    />
  );
}
