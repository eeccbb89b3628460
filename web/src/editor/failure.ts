// Marks the line at which a run failed, with the error beneath it, until that line is edited.

import { StateEffect, StateField, type Text } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, WidgetType } from "@codemirror/view";

interface Mark {
  line: number;
  /** Left out where a traceback is shown close by. */
  message?: string;
}

export const setMark = StateEffect.define<Mark | null>();

class MessageWidget extends WidgetType {
  constructor(private readonly message: string) {
    super();
  }

  toDOM(): HTMLElement {
    return Object.assign(document.createElement("div"), {
      className: "cm-failure",
      textContent: this.message,
    });
  }
}

function decorate(mark: Mark | null, doc: Text): DecorationSet {
  if (!mark) return Decoration.none;
  const line = doc.line(Math.min(mark.line, doc.lines));
  const tint = Decoration.line({ class: "cm-failed-line" }).range(line.from);
  if (mark.message === undefined) return Decoration.set(tint);
  return Decoration.set([
    tint,
    Decoration.widget({ widget: new MessageWidget(mark.message), block: true, side: 1 }).range(line.to),
  ]);
}

export const failureMark = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(decorations, transaction) {
    for (const effect of transaction.effects) {
      if (effect.is(setMark)) return decorate(effect.value, transaction.newDoc);
    }
    if (decorations.size === 0) return decorations;
    const line = transaction.startState.doc.lineAt(decorations.iter().from);
    const edited = transaction.changes.touchesRange(line.from, line.to);
    return edited ? Decoration.none : decorations.map(transaction.changes);
  },
  provide: (field) => EditorView.decorations.from(field),
});
