// The editor's look. Its colours are the page's CSS variables, so it follows light and dark with the page.

import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorView } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const syntax = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--syntax-keyword)" },
  { tag: [tags.string, tags.escape], color: "var(--syntax-string)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--syntax-number)" },
  { tag: tags.comment, color: "var(--text-faint)", fontStyle: "italic" },
  {
    tag: [tags.function(tags.variableName), tags.function(tags.propertyName), tags.className, tags.meta],
    color: "var(--syntax-call)",
  },
]);

const chrome = EditorView.theme({
  "&": { height: "100%", color: "var(--text)", backgroundColor: "var(--surface)" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "var(--code-size) / 1.6 var(--mono)" },
  ".cm-content": { padding: "12px 0 40px", caretColor: "var(--accent)" },
  ".cm-line": { padding: "0 16px 0 6px" },
  ".cm-cursor": { borderLeft: "2px solid var(--accent)" },
  ".cm-gutters": { color: "var(--text-faint)", backgroundColor: "var(--surface)", border: "none" },
  ".cm-lineNumbers .cm-gutterElement": { minWidth: "44px", padding: "0 10px 0 8px" },
  ".cm-activeLine, .cm-activeLineGutter": { backgroundColor: "transparent" },
  "&.cm-focused .cm-activeLine": { backgroundColor: "var(--tint)" },
  "&.cm-focused .cm-activeLineGutter": { color: "var(--text)" },
  ".cm-selectionBackground, &.cm-focused > .cm-scroller > .cm-selectionLayer .cm-selectionBackground": {
    background: "var(--selection)",
  },
  "&.cm-focused .cm-matchingBracket, .cm-searchMatch": { backgroundColor: "var(--selection)" },
  ".cm-panels": { color: "var(--text)", backgroundColor: "var(--page)", borderColor: "var(--border)" },
  ".cm-button, .cm-textfield": {
    background: "var(--surface)",
    border: "1px solid var(--border)",
    borderRadius: "4px",
    fontSize: "12px",
  },
  ".cm-line.cm-failed-line, &.cm-focused .cm-line.cm-failed-line": { backgroundColor: "var(--danger-tint)" },
  ".cm-failure": {
    // Takes the width that the code has, and adds none of its own.
    contain: "inline-size",
    padding: "4px 12px 6px",
    borderLeft: "3px solid var(--danger)",
    color: "var(--danger)",
    backgroundColor: "var(--danger-tint)",
    font: "13px / 1.45 var(--sans)",
    whiteSpace: "pre-wrap",
  },
});

export const theme = [chrome, syntaxHighlighting(syntax)];
