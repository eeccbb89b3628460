// Decides which cells are drawn, so that a long notebook costs no more than a short one.
//
// Every cell has a box in the column. Those in and next to the view are drawn before the next paint. Some dozens around
// them follow, a few at a time, so that scrolling finds them ready and a short notebook is soon whole. Far ones become
// empty boxes again, of the height that they had. The browser's scroll anchoring holds the view still meanwhile.

import { batch } from "@preact/signals";
import type { CellModel } from "../model/cell.ts";
import type { NotebookEditor } from "./editor.ts";
import { lookOf } from "./looks.ts";

const MARGIN_PIXELS = 400;
const AROUND_CELLS = 60;
const KEPT_CELLS = 80;
const STEP_CELLS = 2;
const STEP_MS = 30;

const LINE_PIXELS = 21;
const LINE_CHARS = 110;
const MAX_TEXT_PIXELS = 480;
const PICTURE_PIXELS = 360;

export class Viewport {
  private timer: ReturnType<typeof setTimeout> | undefined;
  private frame = 0;
  private readonly observer = new ResizeObserver(() => this.updateSoon());

  /** The column's first children are the boxes of `editor.rows`. */
  constructor(
    private readonly editor: NotebookEditor,
    private readonly scroller: HTMLElement,
    private readonly column: HTMLElement,
  ) {
    const top = editor.top.peek();
    const box = top && this.boxAt(editor.rows.peek().indexOf(top));
    if (box) scroller.scrollTop = box.offsetTop + editor.topOffset;
    scroller.addEventListener("scroll", this.update, { passive: true });
    this.observer.observe(scroller);
    this.observer.observe(column);
    this.update();
  }

  /** The cells that were in view are drawn at once when the notebook is next shown. */
  close(): void {
    this.scroller.removeEventListener("scroll", this.update);
    this.observer.disconnect();
    clearTimeout(this.timer);
    cancelAnimationFrame(this.frame);
    const top = this.editor.top.peek();
    for (const cell of this.editor.document.cells.peek()) lookOf(cell).isDrawn.value = cell === top;
  }

  updateSoon(): void {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(this.update);
  }

  private readonly update = (): void => {
    const { scrollTop, clientHeight } = this.scroller;
    if (clientHeight === 0) return;
    const rows = this.editor.rows.peek();
    const [first, top, last] = [-MARGIN_PIXELS, 0, clientHeight + MARGIN_PIXELS].map((offset) =>
      this.indexAt(scrollTop + offset, rows.length),
    ) as [number, number, number];
    this.editor.topOffset = scrollTop - (this.boxAt(top)?.offsetTop ?? 0);
    batch(() => {
      this.editor.top.value = rows[top];
      for (const cell of rows.slice(first, last + 1)) lookOf(cell).isDrawn.value = true;
    });
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.step(first, last), STEP_MS);
  };

  private step(first: number, last: number): void {
    const rows = this.editor.rows.peek();
    const byDistance = rows
      .map((cell, index) => ({ cell, distance: Math.max(0, first - index, index - last) }))
      .sort((a, b) => a.distance - b.distance)
      .map(({ cell }) => cell);
    const near = last - first + 1;
    const wanted = byDistance.slice(0, near + AROUND_CELLS).filter((cell) => !lookOf(cell).isDrawn.peek());
    const isInUse = (cell: CellModel) =>
      cell === this.editor.active.peek() || cell.state.peek() === "running";
    batch(() => {
      for (const cell of wanted.slice(0, STEP_CELLS)) lookOf(cell).isDrawn.value = true;
      for (const cell of byDistance.slice(near + KEPT_CELLS)) {
        if (!isInUse(cell)) lookOf(cell).isDrawn.value = false;
      }
    });
    if (wanted.length > STEP_CELLS) this.timer = setTimeout(() => this.step(first, last), STEP_MS);
  }

  /** Of the first box that ends below `y`. */
  private indexAt(y: number, count: number): number {
    let [low, high] = [0, count - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      const box = this.boxAt(middle);
      if (box && box.offsetTop + box.offsetHeight <= y) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private boxAt(index: number): HTMLElement | undefined {
    return this.column.children[index] as HTMLElement | undefined;
  }
}

/** In pixels. It is a guess until the cell has been drawn. */
export function heightOf(cell: CellModel): number {
  const { height } = lookOf(cell);
  if (height !== undefined) return height;
  const source = cell.source.peek();
  const wrapped = cell.type.peek() === "markdown" ? Math.floor(source.length / LINE_CHARS) : 0;
  return cell.outputs.peek().reduce(
    (sum, output) => {
      if ("data" in output && "image/png" in output.data) return sum + PICTURE_PIXELS;
      const text = "text" in output ? output.text : "data" in output ? output.data["text/plain"] : "";
      return sum + Math.min(MAX_TEXT_PIXELS, LINE_PIXELS * linesIn(String(text).slice(0, 2000)));
    },
    LINE_PIXELS * (linesIn(source) + wrapped + 1),
  );
}

function linesIn(text: string): number {
  return text.split("\n").length;
}
