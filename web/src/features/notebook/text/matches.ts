// Marks what the search has found, in a cell's editor and in what is rendered.

import { type Extension, Facet } from "@codemirror/state";
import { Decoration, EditorView } from "@codemirror/view";
import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { rangesIn } from "../editing/search.ts";

interface Sought {
  pattern: RegExp;
  /** Which of this text's matches is the current one. */
  nth: number | undefined;
}

export const sought = Facet.define<Sought, Sought | undefined>({ combine: ([first]) => first });

const found = Decoration.mark({ class: "cm-searchMatch" });
const current = Decoration.mark({ class: "cm-searchMatch cm-searchMatch-selected" });

export const matchMarks: Extension = EditorView.decorations.compute([sought, "doc"], (state) => {
  const wanted = state.facet(sought);
  const ranges = wanted ? rangesIn(state.doc.toString(), wanted.pattern) : [];
  return Decoration.set(
    ranges.map(({ from, to }, nth) => (nth === wanted?.nth ? current : found).range(from, to)),
  );
});

/** Marks the matches in something rendered from `content`, and brings the `nth` into view. */
export function useMatchMarks(
  root: RefObject<HTMLElement | null>,
  pattern: RegExp | null,
  nth: number | undefined,
  content: unknown,
): void {
  useLayoutEffect(() => {
    if (!pattern || !root.current) return;
    const ranges = matchesIn(root.current, pattern);
    const chosen = nth === undefined ? undefined : ranges[nth];
    const stops = [
      highlight("notebook-match", ranges),
      highlight("notebook-current", chosen ? [chosen] : []),
    ];
    if (chosen) showRange(chosen);
    return () => {
      for (const stop of stops) stop();
    };
  }, [pattern, nth, content]);
}

/** Scrolls each box around it, from the innermost. */
function showRange(range: Range): void {
  for (let box = range.startContainer.parentElement; box; box = box.parentElement) {
    const [{ top, bottom }, view] = [range.getBoundingClientRect(), box.getBoundingClientRect()];
    if (top < view.top || bottom > view.bottom) box.scrollTop += top - view.top - view.height / 2;
  }
}

/** The matches in an element's text, which may cross its tags. */
function matchesIn(element: Element, pattern: RegExp): Range[] {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes: { node: Node; start: number }[] = [];
  let text = "";
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    nodes.push({ node, start: text.length });
    text += node.nodeValue;
  }
  let at = 0;
  const point = (offset: number): [Node, number] => {
    while ((nodes[at + 1]?.start ?? Infinity) <= offset) at += 1;
    return [nodes[at]?.node ?? element, offset - (nodes[at]?.start ?? 0)];
  };
  return rangesIn(text, pattern).map(({ from, to }) => {
    const range = new Range();
    range.setStart(...point(from));
    range.setEnd(...point(to));
    return range;
  });
}

/** Returns the function that takes the marks away. */
function highlight(name: "notebook-match" | "notebook-current", ranges: Range[]): () => void {
  const marks = CSS.highlights.get(name) ?? new Highlight();
  CSS.highlights.set(name, marks);
  for (const range of ranges) marks.add(range);
  return () => {
    for (const range of ranges) marks.delete(range);
  };
}
