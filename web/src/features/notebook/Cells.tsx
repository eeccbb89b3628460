// The column of cells.

import { useLayoutEffect, useRef } from "preact/hooks";
import { Button } from "../../ui/Button.tsx";
import { CellView } from "./CellView.tsx";
import { insert } from "./editing/commands.ts";
import type { NotebookEditor } from "./editing/editor.ts";
import { lookOf } from "./editing/looks.ts";
import { heightOf, Viewport } from "./editing/viewport.ts";
import type { CellModel } from "./model/cell.ts";

export function Cells({ editor }: { editor: NotebookEditor }) {
  const scroller = useRef<HTMLElement>(null);
  const column = useRef<HTMLDivElement>(null);
  const viewport = useRef<Viewport>(undefined);
  const shown = editor.shown.value;

  useLayoutEffect(() => {
    if (scroller.current && column.current)
      viewport.current = new Viewport(editor, scroller.current, column.current);
    // A file that was just made has no text at all. Once its project is open, it gets a cell to begin in.
    const { state, tasks } = editor.needs.workspace;
    tasks.enqueue(() => {
      const isNew = state.activeFile?.content === "" && editor.document.cells.peek().length === 0;
      if (isNew && scroller.current) insert(editor, 0, "code", "text");
    });
    // The keys should reach the cells at once, though not at the cost of someone who walks through the files.
    if (document.activeElement?.matches("body, .tab *, [type=file]")) {
      const cell = editor.active.peek();
      if (cell && !lookOf(cell).request.peek()) editor.show(cell, { focus: "cell", show: "nothing" });
    }
    return () => viewport.current?.close();
  }, [editor]);
  useLayoutEffect(() => viewport.current?.updateSoon(), [shown]);

  const add = (type: "code" | "markdown") =>
    editor.attempt(() => insert(editor, editor.document.cells.peek().length, type, "text"));
  let number = 1;
  return (
    <section class="notebook-scroller" aria-label="Cells" ref={scroller}>
      <div class="notebook-column" ref={column}>
        {[...shown].map(([cell, hidden]) => {
          const slot = (
            <Slot key={cell.key} editor={editor} cell={cell} number={number} hides={hidden.length} />
          );
          number += 1 + hidden.length;
          return slot;
        })}
        <div class="notebook-end">
          <Button class="small quiet" icon="plus" onClick={() => add("code")}>
            Code <span class="unseen">at the end</span>
          </Button>
          <Button class="small quiet" icon="plus" onClick={() => add("markdown")}>
            Text <span class="unseen">at the end</span>
          </Button>
        </div>
      </div>
    </section>
  );
}

function Slot(props: { editor: NotebookEditor; cell: CellModel; number: number; hides: number }) {
  if (lookOf(props.cell).isDrawn.value) return <CellView {...props} />;
  return <div class="cell-box" data-testid="cell" style={{ height: `${heightOf(props.cell)}px` }} />;
}
