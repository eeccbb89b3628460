// A script's `# %%` cells: a rule above each, a button in the gutter, and the keys that run one.

import { syntaxTree } from "@codemirror/language";
import {
  type EditorState,
  type Extension,
  Prec,
  RangeSet,
  type RangeValue,
  StateField,
} from "@codemirror/state";
import { Decoration, EditorView, GutterMarker, gutter, keymap } from "@codemirror/view";

const CELL_START = /^# ?%%/;

type RunLines = (source: string, firstLine: number) => void;

/** The numbers of the lines that begin a cell. */
const starts = StateField.define<number[]>({
  create: findStarts,
  update: (known, { docChanged, state }) => (docChanged ? findStarts(state) : known),
});

function findStarts(state: EditorState): number[] {
  const found: number[] = [];
  let number = 0;
  for (const text of state.doc.iterLines()) {
    number += 1;
    if (!CELL_START.test(text)) continue;
    const node = syntaxTree(state).resolveInner(state.doc.line(number).from, 1);
    if (!node.name.endsWith("String")) found.push(number);
  }
  return found;
}

function atStarts<Value extends RangeValue>(state: EditorState, value: Value) {
  return RangeSet.of(state.field(starts).map((number) => value.range(state.doc.line(number).from)));
}

const rule = Decoration.line({ class: "cm-cell-start" });

const button = new (class extends GutterMarker {
  override toDOM(): HTMLElement {
    const title = "Run this cell (Shift+Enter)";
    return Object.assign(document.createElement("span"), { className: "cm-run-cell", title });
  }
})();

function cellAround(state: EditorState, position: number): { first: number; last: number } {
  const { number } = state.doc.lineAt(position);
  const first = state.field(starts).findLast((start) => start <= number) ?? 1;
  const next = state.field(starts).find((start) => start > number) ?? state.doc.lines + 1;
  return { first, last: next - 1 };
}

export function scriptCells(run: RunLines): Extension {
  function runLines({ doc }: EditorState, first: number, last: number): void {
    const lines = [...doc.iterLines(first, last + 1)];
    // Lines chosen from inside a block run as if they stood alone.
    const indent = /^\s*/.exec(lines.find((line) => /^\s*[^\s#]/.test(line)) ?? "")?.[0] ?? "";
    run(lines.map((line) => (line.startsWith(indent) ? line.slice(indent.length) : line)).join("\n"), first);
  }

  /** In a script with no cells and no selection, the key keeps its usual meaning. */
  function runAtCursor(view: EditorView, goesOn: boolean): boolean {
    const { state } = view;
    const { from, to, empty } = state.selection.main;
    if (!empty) {
      runLines(state, state.doc.lineAt(from).number, state.doc.lineAt(to - 1).number);
      return true;
    }
    if (state.field(starts).length === 0) return false;
    const { first, last } = cellAround(state, from);
    runLines(state, first, last);
    if (goesOn && last < state.doc.lines) {
      const next = Math.min(last + 2, cellAround(state, state.doc.line(last + 1).from).last);
      view.dispatch({ selection: { anchor: state.doc.line(next).from }, scrollIntoView: true });
    }
    return true;
  }

  return [
    starts,
    EditorView.decorations.compute([starts], (state) => atStarts(state, rule)),
    gutter({
      class: "cm-cell-gutter",
      markers: ({ state }) => atStarts(state, button),
      domEventHandlers: {
        click({ state }, { from }) {
          if (!state.field(starts).includes(state.doc.lineAt(from).number)) return false;
          const { first, last } = cellAround(state, from);
          runLines(state, first, last);
          return true;
        },
      },
    }),
    Prec.high(
      keymap.of([
        { key: "Shift-Enter", run: (view) => runAtCursor(view, true) },
        { key: "Alt-Enter", run: (view) => runAtCursor(view, false) },
      ]),
    ),
  ];
}
