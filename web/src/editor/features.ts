// What every editor has, whether it holds a file or one cell of a notebook.

import {
  acceptCompletion,
  autocompletion,
  type CompletionContext,
  closeBrackets,
  closeBracketsKeymap,
  closeCompletion,
  selectedCompletion,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { globalCompletion, localCompletionSource, pythonLanguage } from "@codemirror/lang-python";
import { bracketMatching, indentOnInput, indentUnit } from "@codemirror/language";
import { highlightSelectionMatches, search, searchKeymap } from "@codemirror/search";
import { Compartment, EditorState, type Extension, Prec } from "@codemirror/state";
import { drawSelection, EditorView, highlightSpecialChars, keymap, tooltips } from "@codemirror/view";
import { failureMark } from "./failure.ts";
import { indentOf } from "./form.ts";
import { noticeMarks } from "./notices.ts";
import { theme } from "./theme.ts";

export function labelled(label: string): Extension {
  return EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" });
}

export const textFeatures: Extension = [
  highlightSpecialChars(),
  drawSelection(),
  history(),
  EditorState.allowMultipleSelections.of(true),
  search({ top: true }),
  highlightSelectionMatches({ minSelectionLength: 2 }),
  tooltips({ position: "fixed" }),
  keymap.of([
    ...closeBracketsKeymap,
    ...defaultKeymap,
    ...searchKeymap,
    ...historyKeymap,
    { key: "Tab", run: acceptCompletion },
    indentWithTab,
  ]),
  failureMark,
  noticeMarks,
  theme,
];

const help = new Compartment();

/** `program` gives the code whose imports count, where that is more than this editor's own. */
export function pythonFeatures(text: string, program?: () => string): Extension {
  // Help with torch and ui is fetched when it is first wanted. If that fails, the next focus tries again.
  async function addHelp(view: EditorView): Promise<void> {
    const lacksHelp = () => view.hasFocus && help.get(view.state) === pending;
    if (!lacksHelp()) return;
    const extension = await (await import("./help/help.ts")).loadHelp(program);
    if (lacksHelp()) view.dispatch({ effects: help.reconfigure(extension) });
  }
  const pending = EditorView.domEventObservers({
    focus: (_, view) => void addHelp(view).catch(() => {}),
    keydown: (_, view) => void addHelp(view).catch(() => {}),
  });
  return [
    pythonLanguage,
    pythonLanguage.data.of({ autocomplete: ownNames }),
    pythonLanguage.data.of({ autocomplete: globalCompletion }),
    Prec.highest(keymap.of([{ key: "Enter", run: closeIfComplete }])),
    indentUnit.of(indentOf(text)),
    indentOnInput(),
    bracketMatching(),
    closeBrackets(),
    autocompletion({ icons: false }),
    help.of(pending),
  ];
}

/** The completion of the file before may still have a timer running, which looks for its field in the view's state. */
export const noCompletion = autocompletion({ override: [], defaultKeymap: false });

/** In an import, the name that is half typed would count as one of the script's own. */
function ownNames(context: CompletionContext) {
  return context.matchBefore(/^\s*(?:from|import) .*/) ? null : localCompletionSource(context);
}

/** Enter after a name that is already whole begins a new line, as it would with no list open. */
function closeIfComplete(view: EditorView): boolean {
  const { state } = view;
  const word = state.wordAt(state.selection.main.head);
  if (word && selectedCompletion(state)?.label === state.sliceDoc(word.from, word.to)) closeCompletion(view);
  return false;
}

/** Scrolls a line into view. After a click in the console the cursor goes there too, but typing is not disturbed. */
export function revealLine(view: EditorView, line: number): void {
  const { doc } = view.state;
  const { from, text } = doc.line(Math.min(line, doc.lines));
  view.dispatch({ effects: EditorView.scrollIntoView(from, { y: "nearest", yMargin: 80 }) });
  if (!document.activeElement?.matches(".frame-link")) return;
  view.dispatch({ selection: { anchor: from + text.length - text.trimStart().length } });
  view.focus();
}
