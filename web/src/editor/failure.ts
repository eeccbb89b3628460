// Marks the line at which a run failed, with the error beneath it, until that line is edited.

import { type Range, StateEffect, StateField, type Text } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, WidgetType } from "@codemirror/view";

export interface Mark {
  line: number;
  /** Left out where a traceback is shown close by. */
  message?: string;
}

export const setMark = StateEffect.define<Mark | null>();

class MessageWidget extends WidgetType {
  constructor(
    private readonly message: string,
    private readonly className: string,
  ) {
    super();
  }

  toDOM(): HTMLElement {
    return Object.assign(document.createElement("div"), {
      className: this.className,
      textContent: this.message,
    });
  }
}

/** The line's tint, and the message beneath it. */
export function markAt(mark: Mark, doc: Text, lineClass: string, messageClass: string): Range<Decoration>[] {
  const line = doc.line(Math.min(mark.line, doc.lines));
  const tint = Decoration.line({ class: lineClass, mark }).range(line.from);
  if (mark.message === undefined) return [tint];
  const widget = new MessageWidget(mark.message, messageClass);
  return [tint, Decoration.widget({ widget, block: true, side: 1, mark }).range(line.to)];
}

function decorate(mark: Mark | null, doc: Text): DecorationSet {
  return mark ? Decoration.set(markAt(mark, doc, "cm-failed-line", "cm-failure"), true) : Decoration.none;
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
