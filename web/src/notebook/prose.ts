// Markdown and HTML as elements that are ready for the page. What we add, such as formulas, is added after sanitising.

import { connect, type Surroundings } from "./addresses.ts";
import type { Formula } from "./formulas.ts";
import { highlighted } from "./highlight.ts";
import { sanitized } from "./sanitize.ts";
import { anchorOf, parseMarkdown, restored, STAND_IN, withStandIns } from "./syntax.ts";
import { macrosFrom, typeset } from "./typeset.ts";

const MAX_MARKDOWN_CHARS = 500_000;
const MAX_FORMULAS = 3000;

function textNodesOf(content: Node): Text[] {
  const walker = document.createTreeWalker(content, NodeFilter.SHOW_TEXT);
  const nodes: Text[] = [];
  while (walker.nextNode()) nodes.push(walker.currentNode as Text);
  return nodes;
}

function putFormulas(content: DocumentFragment, formulas: readonly Formula[], definitions: string): void {
  if (formulas.length === 0) return;
  for (const element of content.querySelectorAll("[data-address], [data-anchor], [alt], [title]")) {
    for (const attribute of element.attributes) attribute.value = restored(attribute.value, formulas);
  }
  const macros = macrosFrom(definitions);
  for (const node of textNodesOf(content)) {
    const pieces = node.data.split(STAND_IN);
    if (pieces.length === 1) continue;
    const isCode = node.parentElement?.closest("code, pre");
    const drawn = new DocumentFragment();
    for (const [index, piece] of pieces.entries()) {
      const formula = index % 2 ? formulas[Number(piece)] : undefined;
      if (!formula) drawn.append(piece);
      else drawn.append(isCode || Number(piece) >= MAX_FORMULAS ? formula.written : typeset(formula, macros));
    }
    node.replaceWith(drawn);
  }
}

function putCheckboxes(content: DocumentFragment): void {
  for (const item of content.querySelectorAll("li")) {
    const first = (item.firstElementChild?.matches("p") ? item.firstElementChild : item).firstChild;
    const mark = first instanceof Text && /^\[([ xX])\] /.exec(first.data);
    if (!mark) continue;
    first.deleteData(0, 3);
    const checked = mark[1] !== " ";
    const fields = {
      type: "checkbox",
      disabled: true,
      defaultChecked: checked,
      ariaLabel: checked ? "Done" : "To do",
    };
    first.before(Object.assign(document.createElement("input"), fields));
    item.className = "nb-task";
  }
}

/** Throws, with the reason, if it is too large. */
export function fromMarkdown(source: string, around: Surroundings, macros = ""): DocumentFragment {
  // A picture that is pasted in as base64 costs little.
  if (
    source.length > MAX_MARKDOWN_CHARS &&
    source.replace(/;base64,[\w+/=]+/g, "").length > MAX_MARKDOWN_CHARS
  ) {
    throw new Error(`It has more than ${MAX_MARKDOWN_CHARS.toLocaleString("en")} characters.`);
  }
  const { html, formulas } = parseMarkdown(source);
  const content = sanitized(html);
  for (const heading of content.querySelectorAll<HTMLElement>("h1, h2, h3, h4, h5, h6")) {
    const given = heading.dataset.anchor;
    if (given) heading.appendChild(document.createElement("span")).dataset.anchor = given;
    heading.dataset.anchor = anchorOf(restored(heading.textContent, formulas));
  }
  putCheckboxes(content);
  putFormulas(content, formulas, macros);
  for (const code of content.querySelectorAll(".nb-python"))
    code.replaceChildren(highlighted(code.textContent));
  return finished(content, around);
}

/** Throws, with the reason, if it is too large. */
export function fromHtml(html: string, around: Surroundings): DocumentFragment {
  const content = sanitized(html);
  const formulas: Formula[] = [];
  for (const node of textNodesOf(content)) {
    if (node.length <= MAX_MARKDOWN_CHARS && /[$\\]/.test(node.data))
      node.data = withStandIns(node.data, formulas);
  }
  putFormulas(content, formulas, "");
  return finished(content, around);
}

function finished(content: DocumentFragment, around: Surroundings): DocumentFragment {
  for (const table of content.querySelectorAll("table:not(table table)")) {
    const scroller = Object.assign(document.createElement("div"), { className: "nb-table" });
    table.replaceWith(scroller);
    scroller.append(table);
  }
  connect(content, around);
  return content;
}

export function isBlank(content: DocumentFragment): boolean {
  return (
    !content.textContent.trim() &&
    !content.querySelector("img, audio, video, progress, meter, hr, [style*=background]")
  );
}
