// An .ipynb file in the page: its toolbar, its cells and their side panel, or why it cannot be shown.

import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { FileViewProps } from "../../editor/EditorPane.tsx";
import { Button } from "../../ui/Button.tsx";
import { Empty } from "../../ui/Empty.tsx";
import { Cells } from "./Cells.tsx";
import { CellTools, isNarrow } from "./CellTools.tsx";
import { mayRaise } from "./editing/commands.ts";
import { type Needs, NotebookEditor } from "./editing/editor.ts";
import { listenForKeys } from "./editing/keys.ts";
import { NotebookToolbar } from "./NotebookToolbar.tsx";
import { SearchBar } from "./SearchBar.tsx";
import { SidePanel } from "./SidePanel.tsx";
import "./notebook.css";
import "./cells.css";

export type NotebookProps = FileViewProps & Needs;

export function Notebook({ file: { path }, showAsText, ...needs }: NotebookProps) {
  const notebook = needs.notebooks.open(path);
  const opening = notebook.opening.value;
  // The file changes with each key, and nothing here follows from that.
  const frame = useMemo(
    () => "document" in opening && <Frame editor={NotebookEditor.of(opening.document, needs)} />,
    [opening],
  );
  if (frame) return frame;
  if (!("fault" in opening))
    return (
      <Empty icon="file" title={path}>
        Fetching…
      </Empty>
    );
  return (
    <div class="notebook-problem">
      <p role="alert">
        {path} cannot be shown as a notebook. {opening.fault}
      </p>
      <p class="faint">The file has not been changed.</p>
      {opening.isBroken ? (
        <Button onClick={showAsText}>Edit it as text</Button>
      ) : (
        <Button onClick={() => notebook.retry()}>Try again</Button>
      )}
    </div>
  );
}

function Frame({ editor }: { editor: NotebookEditor }) {
  const root = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => (root.current ? listenForKeys(editor, root.current) : undefined), [editor]);
  useLayoutEffect(() => followRun(editor), [editor]);
  useLayoutEffect(() => followReveal(editor), [editor]);
  return (
    <div class="notebook" ref={root}>
      <NotebookToolbar editor={editor} />
      <SearchBar editor={editor} />
      <div class="notebook-body">
        <Cells editor={editor} />
        {isNarrow.value && <CellTools editor={editor} />}
        <SidePanel editor={editor} />
      </div>
      <p class="unseen" aria-live="polite">
        {editor.news}
      </p>
    </div>
  );
}

/** A question, and an error that ends a run, must be seen. Neither disturbs someone who is typing. */
function followRun(editor: NotebookEditor): () => void {
  const { runs, notebooks } = editor.needs;
  const stopHearing = runs.subscribe((event) => {
    if (event.type !== "cell" || event.event.kind !== "ended" || event.event.status !== "error") return;
    const sent = notebooks.find(event.key);
    if (sent?.document !== editor.document || mayRaise(sent.cell)) return;
    const number = editor.document.indexOf(sent.cell) + 1;
    if (number === 0) return;
    editor.news.value = `Cell ${number} failed.`;
    if (!document.activeElement?.closest(".cell-editor")) editor.show(sent.cell, { show: "output" });
  });
  const stopWatching = runs.state.prompting.subscribe((isAsking) => {
    const cell = isAsking && editor.document.cells.peek().find(({ state }) => state.peek() === "running");
    if (cell) editor.show(cell, { show: "output" });
  });
  return () => {
    stopHearing();
    stopWatching();
  };
}

const revealed = new WeakSet<object>();

/** The console's tracebacks name a cell by its place in the file. */
function followReveal(editor: NotebookEditor): () => void {
  return editor.needs.workspace.state.reveal.subscribe((place) => {
    if (!place?.cell || place.path !== editor.document.path.peek() || revealed.has(place)) return;
    revealed.add(place);
    editor.goTo(editor.document.cells.peek()[place.cell - 1], {
      focus: "text",
      cursor: { line: place.line },
    });
  });
}
