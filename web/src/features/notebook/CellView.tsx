// One cell that is drawn: its gutter, its text or what that renders as, its outputs, and its buttons while it is active.

import { useComputed } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Markdown } from "../../notebook/Markdown.tsx";
import { Icon } from "../../ui/Icon.tsx";
import { CellEditor } from "./CellEditor.tsx";
import { CellOutputs } from "./CellOutputs.tsx";
import { CellTools, isNarrow, TYPE_NAMES } from "./CellTools.tsx";
import { dragging } from "./editing/dragging.ts";
import type { CellProps, NotebookEditor } from "./editing/editor.ts";
import { isFolded, lookOf } from "./editing/looks.ts";
import { meet } from "./editing/requests.ts";
import { levelOf } from "./editing/sections.ts";
import { FoldButton } from "./FoldButton.tsx";
import type { CellModel } from "./model/cell.ts";
import { useMatchMarks } from "./text/matches.ts";

/** Pictures take this long, at most, to get their size back. */
const SETTLE_MS = 400;

export function CellView({ editor, cell, number, hides }: CellProps & { hides: number }) {
  const root = useRef<HTMLDivElement>(null);
  const look = lookOf(cell);
  const isActive = useComputed(() => editor.active.value === cell).value;
  const isAmongSeveral = useComputed(() => {
    const selected = editor.selected.value;
    return selected.length > 1 && selected.includes(cell);
  }).value;
  // The source of the current match is shown, since what is rendered may not have it.
  const isRendered = useComputed(() => {
    const match = editor.search.current.value;
    return cell.type.value === "markdown" && !look.isEditing.value && match?.cell !== cell;
  }).value;
  const [type, request] = [cell.type.value, look.request.value];

  useLayoutEffect(() => (root.current ? keepHeight(root.current, cell) : undefined), []);
  useLayoutEffect(() => {
    if (request && root.current) meet(request, cell, root.current);
  }, [request]);

  function onPress(event: MouseEvent): void {
    const target = event.target as Element;
    const isInOwnText = isActive && target.closest(".cell-editor, .nb-prose, .cell-outputs");
    if (event.shiftKey && !isInOwnText) {
      event.preventDefault();
      editor.extend(cell);
    } else if (!(isAmongSeveral && target.closest(".cell-gutter, .cell-tools"))) editor.select(cell);
  }

  function onFocus({ target }: FocusEvent): void {
    const isText = (target as Element).closest(".cell-editor");
    if (isText) look.isEditing.value = true;
    if (isText || !editor.selected.peek().includes(cell)) editor.select(cell);
  }

  return (
    // biome-ignore lint/a11y/useSemanticElements: a cell is no part of a form
    <div
      ref={root}
      class="cell"
      role="group"
      aria-label={`${TYPE_NAMES[type]} cell ${number}`}
      aria-current={isActive}
      tabIndex={isActive ? 0 : -1}
      data-testid="cell"
      data-type={type}
      data-rendered={isRendered}
      data-selected={isAmongSeveral}
      data-state={cell.state.value}
      onMouseDown={onPress}
      onFocusIn={onFocus}
      {...dragging(editor, cell)}
    >
      <div class="cell-gutter" draggable>
        {type === "code" && <RunButton {...{ editor, cell, number, isActive }} />}
        {isRendered && <SectionButton {...{ editor, cell, number, isActive }} />}
      </div>
      {isFolded(cell, "source") ? (
        <button type="button" class="cell-folded" onClick={() => editor.fold([cell], "source", false)}>
          <Icon name="more" />
          <span class="unseen">Show the hidden text:</span>
          <span class="clipped">{cell.source.value.trimStart().split("\n", 1)[0]}</span>
        </button>
      ) : isRendered ? (
        <Rendered editor={editor} cell={cell} />
      ) : (
        <CellEditor editor={editor} cell={cell} number={number} />
      )}
      {isActive && !isNarrow.value && <CellTools editor={editor} />}
      {type === "code" && <CellOutputs editor={editor} cell={cell} number={number} isActive={isActive} />}
      {hides > 0 && (
        <button type="button" class="cell-folded" onClick={() => editor.fold([cell], "section", false)}>
          <Icon name="more" />
          {hides === 1 ? "1 cell is hidden" : `${hides} cells are hidden`}
        </button>
      )}
    </div>
  );
}

/** Remembers the cell's height for when it is not drawn, and holds it at that while its content comes back. */
function keepHeight(element: HTMLElement, cell: CellModel): () => void {
  const look = lookOf(cell);
  // Not by `min-height`, a change of which suspends scroll anchoring.
  element.style.setProperty("--held", `${look.height ?? 0}px`);
  const timer = setTimeout(() => element.style.removeProperty("--held"), SETTLE_MS);
  const observer = new ResizeObserver(([entry]) => {
    look.height = entry?.borderBoxSize[0]?.blockSize || look.height;
  });
  observer.observe(element);
  return () => {
    clearTimeout(timer);
    observer.disconnect();
  };
}

function RunButton({ editor, cell, number, isActive }: CellProps & { isActive: boolean }) {
  const [state, count] = [cell.state.value, cell.count.value];
  return (
    <button
      type="button"
      class="cell-run"
      title="Run the cell"
      tabIndex={isActive ? 0 : -1}
      onClick={() => {
        editor.run([cell]);
        editor.goTo(cell, { focus: "cell", show: "nothing" });
      }}
    >
      <Icon name="play" />
      <span class="unseen">
        Run cell {number}
        {state !== "idle" && `, which is ${state}`}{" "}
      </span>
      <span class="cell-count">[{state === "idle" ? (count ?? " ") : "*"}]</span>
    </button>
  );
}

function SectionButton({ editor, cell, number, isActive }: CellProps & { isActive: boolean }) {
  if (levelOf(cell) === Infinity) return null;
  const isClosed = isFolded(cell, "section");
  return (
    <FoldButton
      {...{ editor, cell, isClosed, isActive }}
      part="section"
      label={`${isClosed ? "Open" : "Close"} the section at cell ${number}`}
    />
  );
}

function Rendered({ editor, cell }: { editor: NotebookEditor; cell: CellModel }) {
  const root = useRef<HTMLDivElement>(null);
  const { macros, files, resolve, onOpen, onAnchor } = editor.links;
  const source = cell.source.value;
  files.value; // a picture may have come
  useMatchMarks(root, editor.search.pattern.value, undefined, source);

  function edit({ target }: MouseEvent): void {
    if (!(target as Element).closest("a, summary, button")) editor.goTo(cell, { focus: "text" });
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: Enter and the cell's Edit button do the same
    <div class="cell-rendered" ref={root} onDblClick={edit}>
      {source.trim() ? (
        <Markdown
          source={source}
          attachments={cell.attachments.value}
          macros={macros.value}
          {...{ resolve, onOpen, onAnchor }}
        />
      ) : (
        <p class="faint">An empty Markdown cell. Double-click to write in it.</p>
      )}
    </div>
  );
}
