// What a cell's editor can do, by the cell's type.

import {
  autocompletion,
  type CompletionSource,
  closeCompletion,
  completionStatus,
  selectedCompletionIndex,
  startCompletion,
} from "@codemirror/autocomplete";
import { type Extension, Prec } from "@codemirror/state";
import { Decoration, EditorView, keymap, MatchDecorator, placeholder, ViewPlugin } from "@codemirror/view";
import { noCompletion, pythonFeatures, textFeatures } from "../../../editor/features.ts";
import { isFromOutside } from "../../../editor/outside.ts";
import type { NotebookEditor } from "../editing/editor.ts";
import { isFolded, lookOf } from "../editing/looks.ts";
import { isLocked } from "../editing/search.ts";
import type { CellModel } from "../model/cell.ts";
import { joinedCompletion } from "./completion.ts";
import { documentation, hideDocumentation } from "./documentation.ts";
import { matchMarks } from "./matches.ts";
import { attachPictures } from "./pictures.ts";

export function commonFeatures(editor: NotebookEditor, cell: CellModel): Extension {
  function leave(): boolean {
    editor.goTo(cell);
    return true;
  }

  /** Past the first or last line, the cursor goes on in the next cell. Rendered Markdown is only selected. */
  const cross = (by: -1 | 1) => (view: EditorView) => {
    const next = isAtEdge(view, by) && editor.neighbour(by);
    if (!next) return false;
    const isRendered = next.type.peek() === "markdown" && !lookOf(next).isEditing.peek();
    if (isRendered || isFolded(next, "source")) editor.goTo(next);
    else editor.goTo(next, { focus: "text", cursor: by > 0 ? 0 : Infinity });
    return true;
  };

  return [
    Prec.high(
      keymap.of([
        { key: "Escape", run: leave },
        { key: "Ctrl-m", run: leave },
        { key: "ArrowUp", run: cross(-1) },
        { key: "ArrowDown", run: cross(1) },
      ]),
    ),
    textFeatures,
    matchMarks,
    EditorView.updateListener.of(({ docChanged, state, transactions }) => {
      if (docChanged && !isFromOutside(transactions)) editor.document.setSource(cell, state.doc.toString());
    }),
  ];
}

export function featuresByType(editor: NotebookEditor, cell: CellModel): Extension {
  const type = cell.type.peek();
  if (type === "code") return code(editor, cell);
  if (type === "raw")
    return [noCompletion, EditorView.lineWrapping, placeholder("Raw text, which is not run")];
  const paste = ({ clipboardData }: ClipboardEvent) => {
    // Text that is copied from a word processor comes with a picture of itself.
    const files = clipboardData?.types.includes("text/rtf") ? [] : [...(clipboardData?.files ?? [])];
    if (files.length > 0 && !isLocked(cell)) attachPictures(editor, cell, files);
    return files.length > 0;
  };
  return [noCompletion, prose, EditorView.domEventHandlers({ paste })];
}

function code({ document, needs: { runs } }: NotebookEditor, cell: CellModel): Extension {
  const program = () =>
    document.cells
      .peek()
      .flatMap((each) => (each.type.peek() === "code" ? each.source.peek() : []))
      .join("\n");
  const complete = joinedCompletion((text, cursor) => runs.complete(text, cursor, document.ref), program);
  let wasAsked = false;
  const source: CompletionSource = (context) => {
    wasAsked = context.explicit;
    return complete(context);
  };

  /** In Jupyter no list opens by itself. So one that did takes neither Enter nor Escape, until it is walked through. */
  function dropUnasked(view: EditorView): boolean {
    if (!wasAsked && !selectedCompletionIndex(view.state)) closeCompletion(view);
    return false;
  }

  function completeAfterText(view: EditorView): boolean {
    const { state } = view;
    const { head, empty } = state.selection.main;
    if (completionStatus(state) === "active" || !empty) return false;
    return /\S$/.test(state.sliceDoc(Math.max(0, head - 1), head)) && startCompletion(view);
  }

  return [
    Prec.highest([
      keymap.of([
        { key: "Escape", run: (view) => hideDocumentation(view) || dropUnasked(view) },
        { key: "Enter", run: dropUnasked },
        { key: "Tab", run: completeAfterText },
      ]),
      documentation((text, cursor) => runs.inspect(text, cursor, document.ref)),
    ]),
    pythonFeatures(cell.source.peek(), program),
    // CodeMirror closes a list that is open, but one that is on its way would come up over the output.
    EditorView.domEventObservers({
      blur({ relatedTarget }, view) {
        if (!view.dom.contains(relatedTarget as Node | null)) queueMicrotask(() => closeCompletion(view));
      },
    }),
    autocompletion({ override: [source], interactionDelay: 0 }),
    EditorView.updateListener.of(({ state }) => {
      wasAsked &&= completionStatus(state) !== null;
    }),
  ];
}

function isAtEdge(view: EditorView, by: -1 | 1): boolean {
  const { main } = view.state.selection;
  return main.empty && view.moveToLineBoundary(main, by > 0).head === (by > 0 ? view.state.doc.length : 0);
}

const markup = new MatchDecorator({
  regexp: /^(#{1,6} .*)|(\*\*[^*]+\*\*)|(`[^`]+`)|(\$\$?[^$]+\$\$?)|!?\[[^\]]*\]\([^)]*\)/g,
  decoration([, heading, bold, code, formula]) {
    const kind = heading ? "heading" : bold ? "bold" : code ? "code" : formula ? "formula" : "link";
    return Decoration.mark({ class: `prose-${kind}` });
  },
});

const prose: Extension = [
  EditorView.lineWrapping,
  EditorView.contentAttributes.of({ spellcheck: "true" }),
  placeholder("Write in Markdown, with formulas between $ signs"),
  ViewPlugin.define(
    (view) => ({
      decorations: markup.createDeco(view),
      update(update) {
        this.decorations = markup.updateDeco(update, this.decorations);
      },
    }),
    { decorations: ({ decorations }) => decorations },
  ),
];
