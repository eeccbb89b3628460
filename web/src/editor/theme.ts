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
  ".cm-searchMatch-selected": { backgroundColor: "var(--selection)", outline: "1px solid var(--accent)" },
  ".cm-selectionMatch": { backgroundColor: "var(--tint)", outline: "1px solid var(--border)" },
  ".cm-panels": { color: "var(--text)", backgroundColor: "var(--page)", borderColor: "var(--border)" },
  ".cm-panel.cm-search": { padding: "6px 30px 6px 10px", font: "12.5px var(--sans)" },
  ".cm-panel.cm-search label": {
    display: "inline-flex",
    alignItems: "center",
    gap: "3px",
    fontSize: "inherit",
  },
  ".cm-panel.cm-search [name=close]": { top: "6px", right: "6px", width: "24px", fontSize: "18px" },
  ".cm-button, .cm-textfield": {
    height: "26px",
    padding: "0 8px",
    background: "var(--surface)",
    border: "1px solid var(--border)",
    borderRadius: "6px",
    fontSize: "inherit",
  },
  ".cm-button:active": { background: "var(--tint)" },
  ".cm-tooltip": {
    color: "var(--text)",
    backgroundColor: "var(--raised)",
    border: "1px solid var(--border)",
    borderRadius: "8px",
    boxShadow: "var(--shadow)",
  },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": {
    maxWidth: "min(420px, 90vw)",
    maxHeight: "15em",
    padding: "4px",
    font: "var(--code-size) var(--mono)",
  },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { padding: "3px 8px", borderRadius: "5px" },
  ".cm-tooltip-autocomplete ul li[aria-selected]": { color: "inherit", background: "var(--accent-tint)" },
  ".cm-completionMatchedText": { color: "var(--accent)", fontWeight: "600", textDecoration: "none" },
  ".cm-completionDetail": { color: "var(--text-soft)", font: "11.5px var(--sans)", marginLeft: "12px" },
  ".cm-tooltip.cm-completionInfo": { width: "max-content", padding: "0", whiteSpace: "normal" },
  ".cm-diagnostic": { padding: "6px 10px", font: "13px var(--sans)", border: "none" },
  ".cm-line.cm-noticed-line, &.cm-focused .cm-line.cm-noticed-line": {
    backgroundColor: "var(--warning-tint)",
  },
  ".cm-line.cm-failed-line, &.cm-focused .cm-line.cm-failed-line": { backgroundColor: "var(--danger-tint)" },
  ".cm-failure, .cm-notice": {
    // Takes the width that the code has, and adds none of its own.
    contain: "inline-size",
    maxWidth: "calc(100vw - 56px)",
    padding: "4px 12px 6px",
    borderLeft: "3px solid var(--danger)",
    color: "var(--danger)",
    backgroundColor: "var(--danger-tint)",
    font: "13px / 1.45 var(--sans)",
    whiteSpace: "pre-wrap",
  },
  ".cm-notice": {
    borderLeftColor: "var(--accent)",
    color: "var(--text)",
    backgroundColor: "var(--warning-tint)",
  },
});

export const theme = [chrome, syntaxHighlighting(syntax)];
