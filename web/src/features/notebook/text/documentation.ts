// What Shift+Tab shows of the name at the cursor, or of the call around it.

import { type EditorState, type Extension, StateEffect, StateField } from "@codemirror/state";
import { EditorView, keymap, showTooltip, type Tooltip } from "@codemirror/view";

type Describe = (state: EditorState) => HTMLElement | undefined;

const show = StateEffect.define<Tooltip | null>();

const shown = StateField.define<Tooltip | null>({
  create: () => null,
  update(tooltip, { effects, selection, docChanged }) {
    for (const effect of effects) if (effect.is(show)) return effect.value;
    return selection || docChanged ? null : tooltip;
  },
  provide: (field) => showTooltip.from(field),
});

/** Says whether there was something to hide. */
export function hideDocumentation(view: EditorView): boolean {
  if (!view.state.field(shown, false)) return false;
  view.dispatch({ effects: show.of(null) });
  return true;
}

export function documentation(
  inspect: (source: string, cursor: number) => Promise<string | null>,
): Extension {
  async function describe(view: EditorView): Promise<void> {
    const { state } = view;
    const { head } = state.selection.main;
    const text = await inspect(state.doc.toString(), head);
    if (view.state.doc !== state.doc || view.state.selection.main.head !== head || !view.hasFocus) return;
    const dom = text
      ? card("pre", text)
      : (state.languageDataAt<Describe>("describe", head)[0]?.(state) ??
        card("p", "Nothing is known of this yet. Run the cell that defines it."));
    dom.role = "status";
    dom.onmousedown = (event) => event.preventDefault(); // its scroll bar must not take the focus
    view.dispatch({ effects: show.of({ pos: head, create: () => ({ dom }) }) });
  }

  /** At the start of a line, and with a selection, the key takes an indent away. */
  function onKey(view: EditorView): boolean {
    const { head, empty } = view.state.selection.main;
    if (!empty || !view.state.sliceDoc(view.state.doc.lineAt(head).from, head).trim()) return false;
    void describe(view);
    return true;
  }

  return [
    shown,
    keymap.of([{ key: "Shift-Tab", run: onKey }]),
    EditorView.focusChangeEffect.of((_, hasFocus) => (hasFocus ? null : show.of(null))),
  ];
}

function card(tag: string, textContent: string): HTMLElement {
  const dom = Object.assign(document.createElement("div"), { className: "cm-help cell-documentation" });
  dom.append(Object.assign(document.createElement(tag), { textContent }));
  return dom;
}
