// Marks each line that a notice is about, until that line is edited.

import { StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView } from "@codemirror/view";
import { type Mark, markAt } from "./failure.ts";

export const addNotice = StateEffect.define<Mark>();
export const removeNotice = StateEffect.define<Mark>();
export const clearNotices = StateEffect.define();

export const noticeMarks = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(before, { changes, docChanged, effects, startState, newDoc }) {
    const isKept = (at: number) => {
      const { from, to } = startState.doc.lineAt(at);
      return !changes.touchesRange(from, to);
    };
    let marks = docChanged ? before.update({ filter: isKept }).map(changes) : before;
    for (const effect of effects) {
      if (effect.is(clearNotices)) marks = Decoration.none;
      if (effect.is(removeNotice))
        marks = marks.update({ filter: (_from, _to, { spec }) => spec.mark !== effect.value });
      if (effect.is(addNotice))
        marks = marks.update({
          add: markAt(effect.value, newDoc, "cm-noticed-line", "cm-notice"),
          sort: true,
        });
    }
    return marks;
  },
  provide: (field) => EditorView.decorations.from(field),
});
