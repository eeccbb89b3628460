import { highlightCode, tagHighlighter, tags } from "@lezer/highlight";
import { parser } from "@lezer/python";

const MAX_HIGHLIGHTED_CHARS = 100_000;

const highlighter = tagHighlighter([
  { tag: tags.keyword, class: "nb-keyword" },
  { tag: [tags.string, tags.escape], class: "nb-string" },
  { tag: [tags.number, tags.bool, tags.null], class: "nb-number" },
  { tag: tags.comment, class: "nb-comment" },
  {
    tag: [tags.function(tags.variableName), tags.function(tags.propertyName), tags.className, tags.meta],
    class: "nb-call",
  },
]);

/** Python in the editor's colours. */
export function highlighted(code: string): DocumentFragment {
  const result = new DocumentFragment();
  const put = (textContent: string, className = "") =>
    result.append(
      className ? Object.assign(document.createElement("span"), { textContent, className }) : textContent,
    );
  if (code.length > MAX_HIGHLIGHTED_CHARS) put(code);
  else highlightCode(code, parser.parse(code), highlighter, put, () => put("\n"));
  return result;
}
