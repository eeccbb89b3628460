// Moves the selected cells when they are dragged by their gutter.

import type { CellModel } from "../model/cell.ts";
import type { NotebookEditor } from "./editor.ts";

const CELLS = "application/x-torchyard-cells";

type Drag = DragEvent & { currentTarget: HTMLElement };

/** The handlers for a cell's element. They capture, so that its editor does not take the drop. */
export function dragging(editor: NotebookEditor, cell: CellModel) {
  function sideOf(event: Drag): "above" | "below" | undefined {
    if (!event.dataTransfer?.types.includes(CELLS)) return undefined;
    event.preventDefault();
    event.stopPropagation();
    const { top, height } = event.currentTarget.getBoundingClientRect();
    return event.clientY < top + height / 2 ? "above" : "below";
  }

  return {
    onDragStart({ target, dataTransfer, currentTarget }: Drag) {
      if (!(target instanceof Element && target.matches(".cell-gutter"))) return;
      dataTransfer?.setData(CELLS, "cells");
      dataTransfer?.setDragImage(currentTarget, 0, 0);
    },
    onDragOverCapture(event: Drag) {
      event.currentTarget.dataset.drop = sideOf(event) ?? "";
    },
    onDragLeave({ currentTarget }: Drag) {
      delete currentTarget.dataset.drop;
    },
    onDropCapture(event: Drag) {
      const [side, { chosen, span, document }] = [sideOf(event), editor];
      delete event.currentTarget.dataset.drop;
      if (!side || chosen.includes(cell)) return;
      const hidden = editor.shown.value.get(cell)?.length ?? 0;
      const gap = document.indexOf(cell) + (side === "below" ? 1 + hidden : 0);
      document.move(chosen, gap > span.start ? gap - chosen.length : gap);
    },
  };
}
