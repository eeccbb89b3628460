// The editor inside one cell of a notebook.

import { completionStatus } from "@codemirror/autocomplete";
import { type Extension, Prec } from "@codemirror/state";
import {
  Decoration,
  EditorView,
  keymap,
  lineNumbers,
  MatchDecorator,
  placeholder,
  ViewPlugin,
} from "@codemirror/view";
import { useLayoutEffect, useRef } from "preact/hooks";
import { setMark } from "../../editor/failure.ts";
import { pythonFeatures, revealLine, textFeatures } from "../../editor/features.ts";
import { withoutForm } from "../../editor/form.ts";
import { isFromOutside, takeText } from "../../editor/outside.ts";
import type { Failure } from "../../protocol/sandbox.ts";

interface CellActions {
  edit(source: string): void;
  run(goesOn: boolean): void;
  /** Moves the cursor to a neighbour, and says whether there is one. */
  leave(by: -1 | 1): boolean;
  /** All of the notebook's code. */
  program(): string;
}

interface Props {
  source: string;
  isCode: boolean;
  label: string;
  failure: Failure | null;
  reveal: { line: number } | null;
  /** Each new object asks for the focus. */
  focus: object | null;
  actions: CellActions;
}

export function CellEditor({ source, isCode, label, failure, reveal, focus, actions }: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(undefined);
  const latest = useRef({ actions, label });
  latest.current = { actions, label };

  useLayoutEffect(() => {
    if (!holder.current) return;
    const run = (goesOn: boolean) => () => {
      latest.current.actions.run(goesOn);
      return true;
    };
    const leave = (by: -1 | 1) => (editor: EditorView) =>
      isAtEdge(editor, by) && latest.current.actions.leave(by);
    view.current = new EditorView({
      parent: holder.current,
      doc: source,
      extensions: [
        Prec.high(
          keymap.of([
            { key: "Shift-Enter", run: run(true) },
            { key: "Alt-Enter", run: run(false) },
            { key: "ArrowUp", run: leave(-1) },
            { key: "ArrowDown", run: leave(1) },
          ]),
        ),
        EditorView.contentAttributes.of(() => ({ "aria-label": latest.current.label, tabindex: "0" })),
        textFeatures,
        isCode ? [lineNumbers(), pythonFeatures(source, () => latest.current.actions.program())] : prose,
        EditorView.updateListener.of(({ docChanged, state, transactions }) => {
          if (docChanged && !isFromOutside(transactions)) latest.current.actions.edit(state.doc.toString());
        }),
      ],
    });
    return () => view.current?.destroy();
  }, []);

  useLayoutEffect(() => {
    if (view.current) takeText(view.current, withoutForm(source), false);
  }, [source]);
  useLayoutEffect(() => {
    const mark = failure?.line ? { line: failure.line, message: failure.message } : null;
    view.current?.dispatch({ effects: setMark.of(mark) });
  }, [failure]);
  useLayoutEffect(() => {
    if (reveal && view.current) revealLine(view.current, reveal.line);
  }, [reveal]);
  useLayoutEffect(() => {
    if (!focus) return;
    view.current?.focus();
    view.current?.dispatch({ scrollIntoView: true });
  }, [focus]);

  return <div class="cell-editor" ref={holder} />;
}

function isAtEdge(view: EditorView, by: -1 | 1): boolean {
  const { state } = view;
  const { main } = state.selection;
  const reached = view.moveToLineBoundary(main, by > 0).head;
  return main.empty && !completionStatus(state) && reached === (by > 0 ? state.doc.length : 0);
}

const markup = new MatchDecorator({
  regexp: /^(#{1,6} .*)|(\*\*[^*]+\*\*)|`[^`]+`/g,
  decoration: ([, heading, bold]) =>
    Decoration.mark({ class: heading ? "prose-heading" : bold ? "prose-bold" : "prose-code" }),
});

/** Markdown stays text, set so that it reads well. */
const prose: Extension = [
  EditorView.lineWrapping,
  placeholder("Write in Markdown"),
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
