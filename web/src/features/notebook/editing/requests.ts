// Gives a drawn cell the focus, and scrolls to it, as a request asks.

import { EditorView } from "@codemirror/view";
import { isSameAnchor } from "../../../notebook/addresses.ts";
import type { CellModel } from "../model/cell.ts";
import { views } from "../text/views.ts";
import { type Cursor, lookOf, type Request } from "./looks.ts";

const MARGIN_PIXELS = 48;

export function meet({ focus, cursor, show, anchor }: Request, cell: CellModel, element: HTMLElement): void {
  const view = views.get(cell);
  lookOf(cell).request.value = null;
  if (focus === "text" && view) {
    view.focus();
    if (cursor !== undefined) view.dispatch({ selection: { anchor: offsetOf(cursor, view) } });
    showText(view, view.state.selection.main.head);
    return;
  }
  if (focus) element.focus({ preventScroll: true });

  if (show === "top") {
    const targets = [...element.querySelectorAll<HTMLElement>("[data-anchor]")];
    const target = targets.find(({ dataset }) => anchor && isSameAnchor(dataset.anchor ?? "", anchor));
    (target ?? element).scrollIntoView();
  } else if (show === "output") element.querySelector(".cell-end")?.scrollIntoView({ block: "nearest" });
  else if (show === "match") {
    if (view && typeof cursor === "number") showText(view, Math.min(cursor, view.state.doc.length));
    else showStart(element);
  } else if (show !== "nothing") showStart(element);
}

/** An editor measures itself only once it is in view. */
function showText(view: EditorView, offset: number): void {
  if (!view.inView) view.dom.scrollIntoView({ block: "nearest" });
  view.dispatch({ effects: EditorView.scrollIntoView(offset, { yMargin: MARGIN_PIXELS }) });
}

/** Of a cell below, only so much comes into view that the output before it can still be read. */
function showStart(element: HTMLElement): void {
  const scroller = element.closest(".notebook-scroller");
  if (!scroller) return;
  const [box, view] = [element.getBoundingClientRect(), scroller.getBoundingClientRect()];
  const wantedEnd = box.top + Math.min(box.height, view.height / 3) + MARGIN_PIXELS / 2;
  if (wantedEnd > view.bottom) scroller.scrollTop += wantedEnd - view.bottom;
  else if (box.top < view.top && (box.height < view.height || box.bottom < view.top + view.height / 3))
    scroller.scrollTop += box.top - view.top - MARGIN_PIXELS / 2;
}

function offsetOf(cursor: Cursor, { state: { doc } }: EditorView): number {
  if (typeof cursor === "number") return Math.min(cursor, doc.length);
  const { from, text } = doc.line(Math.min(cursor.line, doc.lines));
  return from + text.length - text.trimStart().length;
}
