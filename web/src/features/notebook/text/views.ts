// Each cell's CodeMirror. A view exists only while its cell is drawn, but its state, with its undo, lasts as the cell does.

import type { EditorState } from "@codemirror/state";
import type { EditorView } from "@codemirror/view";
import { withoutForm } from "../../../editor/form.ts";
import type { CellModel } from "../model/cell.ts";

export const views = new WeakMap<CellModel, EditorView>();
export const parked = new WeakMap<CellModel, EditorState>();

/** As an offset into the cell's source, whose line ends may be longer than the editor's. */
export function cursorIn(cell: CellModel): number {
  const source = cell.source.peek();
  const state = views.get(cell)?.state ?? parked.get(cell);
  if (state?.doc.toString() !== withoutForm(source)) return source.length;
  const { head } = state.selection.main;
  const { number, from } = state.doc.lineAt(head);
  const linesBefore = source.split(/(?<=\n|\r(?!\n))/).slice(0, number - 1);
  return linesBefore.join("").length + head - from;
}

export function selectedText(cell: CellModel): string {
  const view = views.get(cell);
  return view?.hasFocus
    ? view.state.sliceDoc(view.state.selection.main.from, view.state.selection.main.to)
    : "";
}
