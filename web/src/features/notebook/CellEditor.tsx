// The editor inside one cell. It follows the cell without being rendered again.

import { Compartment, EditorState, type Extension } from "@codemirror/state";
import { EditorView, lineNumbers } from "@codemirror/view";
import { computed } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { setMark } from "../../editor/failure.ts";
import { labelled } from "../../editor/features.ts";
import { withoutForm } from "../../editor/form.ts";
import { addNotice, clearNotices } from "../../editor/notices.ts";
import { takeText } from "../../editor/outside.ts";
import type { CellProps } from "./editing/editor.ts";
import { failedLineOf } from "./editing/links.ts";
import { lookOf } from "./editing/looks.ts";
import { isLocked } from "./editing/search.ts";
import { commonFeatures, featuresByType } from "./text/extensions.ts";
import { sought } from "./text/matches.ts";
import { parked, views } from "./text/views.ts";

const byType = new Compartment();
const label = new Compartment();
const numbers = new Compartment();
const lock = new Compartment();
const search = new Compartment();
const NONE: Extension = [];
const NO_LINES: number[] = [];
const LINE_NUMBERS = lineNumbers();
const LOCKED = EditorState.readOnly.of(true);
const WORDS = { code: "code", markdown: "text", raw: "raw" };

export function CellEditor({ editor, cell, number }: CellProps) {
  const holder = useRef<HTMLDivElement>(null);
  const type = cell.type.value;
  const name = `Cell ${number}, ${WORDS[type]}`;
  const shown = useRef({ type, name });

  useLayoutEffect(() => {
    if (!holder.current) return;
    const [features, named] = [featuresByType(editor, cell), labelled(name)];
    const effects = [byType.reconfigure(features), label.reconfigure(named), setMark.of(null)];
    const state =
      parked.get(cell)?.update({ effects }).state ??
      EditorState.create({
        doc: withoutForm(cell.source.peek()),
        extensions: [
          byType.of(features),
          label.of(named),
          commonFeatures(editor, cell),
          [numbers, lock, search].map((each) => each.of(NONE)),
        ],
      });
    const view = new EditorView({ parent: holder.current, state });
    views.set(cell, view);
    const stops = follow({ editor, cell }, view);
    return () => {
      for (const stop of stops) stop();
      parked.set(cell, view.state);
      if (views.get(cell) === view) views.delete(cell);
      view.destroy();
    };
  }, []);

  useLayoutEffect(() => {
    const view = views.get(cell);
    if (shown.current.type !== type)
      view?.dispatch({ effects: byType.reconfigure(featuresByType(editor, cell)) });
    if (shown.current.name !== name) view?.dispatch({ effects: label.reconfigure(labelled(name)) });
    shown.current = { type, name };
  }, [type, name]);

  return <div class="cell-editor" ref={holder} />;
}

/** Returns the functions that stop following. */
function follow({ editor, cell }: Omit<CellProps, "number">, view: EditorView): (() => void)[] {
  const setting = (compartment: Compartment, wanted: () => Extension) =>
    computed(wanted).subscribe((extension) => {
      if (compartment.get(view.state) !== extension)
        view.dispatch({ effects: compartment.reconfigure(extension) });
    });
  const { pattern, current } = editor.search;
  const nth = computed(() => {
    const match = current.value;
    return match?.cell === cell && match.part === "source" ? match.nth : undefined;
  });
  const noticedLines = computed(() => {
    const notices = editor.needs.runs.state.notices.value.filter(
      ({ file }) => file === editor.document.path.value,
    );
    const own = notices.filter(({ count }) => count === cell.count.value);
    return own.length === 0 || cell.isStale.value ? NO_LINES : own.map(({ line }) => line);
  });
  let marked: number | undefined;
  return [
    cell.source.subscribe((source) => takeText(view, withoutForm(source), false)),
    setting(numbers, () =>
      (lookOf(cell).hasLineNumbers.value ?? editor.hasLineNumbers.value) ? LINE_NUMBERS : NONE,
    ),
    setting(lock, () => (isLocked(cell) ? LOCKED : NONE)),
    setting(search, () => (pattern.value ? sought.of({ pattern: pattern.value, nth: nth.value }) : NONE)),
    computed(() => failedLineOf(cell)).subscribe((line) => {
      if (line !== marked) view.dispatch({ effects: setMark.of(line ? { line } : null) });
      marked = line;
    }),
    noticedLines.subscribe((lines) => {
      view.dispatch({ effects: [clearNotices.of(null), ...lines.map((line) => addNotice.of({ line }))] });
    }),
  ];
}
