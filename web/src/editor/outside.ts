// Brings a text that was changed outside into its editor.

import { Transaction } from "@codemirror/state";
import type { EditorView } from "@codemirror/view";
import { diffIndices } from "node-diff3";
import { MAX_COMPARED_LINES } from "../projects/sync/merge.ts";

interface Change {
  from: number;
  to: number;
  insert: string;
}

/** Only what differs is replaced, so the cursor stays in its place, and earlier typing can still be undone. */
export function takeText(view: EditorView, text: string, canBeUndone: boolean): void {
  const changes = changesBetween(view.state.doc.toString(), text);
  const annotations = [Transaction.remote.of(true), Transaction.addToHistory.of(canBeUndone)];
  if (changes.length > 0) view.dispatch({ changes, annotations });
}

export function isFromOutside(transactions: readonly Transaction[]): boolean {
  return transactions.some((each) => each.annotation(Transaction.remote));
}

export function changesBetween(old: string, text: string): Change[] {
  if (old === text) return [];
  const [before, after] = [old.split(/(?<=\n)/), text.split(/(?<=\n)/)];
  if (Math.max(before.length, after.length) > MAX_COMPARED_LINES) return [narrowed(0, old, text)];
  const starts = [0];
  for (const line of before) starts.push((starts.at(-1) ?? 0) + line.length);
  return diffIndices(before, after).map(({ buffer1: [line], buffer1Content, buffer2Content }) =>
    narrowed(starts[line] ?? 0, buffer1Content.join(""), buffer2Content.join("")),
  );
}

/** Leaves out what `old`, which begins at `offset`, and `text` share at either end. */
function narrowed(offset: number, old: string, text: string): Change {
  const most = Math.min(old.length, text.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === text[start]) start += 1;
  while (start + end < most && old.at(-1 - end) === text.at(-1 - end)) end += 1;
  return {
    from: offset + start,
    to: offset + old.length - end,
    insert: text.slice(start, text.length - end),
  };
}
