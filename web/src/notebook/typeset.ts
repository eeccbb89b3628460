// Draws a formula with KaTeX: HTML for the eye, and MathML for screen readers.

import katex, { type KatexOptions } from "katex";
import "katex/dist/katex.min.css";
import type { Formula } from "./formulas.ts";

export type Macros = NonNullable<KatexOptions["macros"]>;

/** What Jupyter's MathJax knows, and KaTeX does not. */
const MATHJAX_MACROS = {
  "\\mbox": "\\text{#1}",
  "\\label": "\\gdef\\lastlabel{#1}",
  "\\require": "\\gdef\\lastrequired{#1}",
  "\\eqref": "(\\text{#1})",
  "\\ref": "\\text{#1}",
};

const OPTIONS = { strict: false, trust: false, globalGroup: true, maxSize: 50 } as const;

/** MathJax lets a command be defined twice, and in Jupyter it numbers no equation. */
function inKatexDialect(tex: string): string {
  return tex
    .replace(
      /\\DeclareMathOperator(\*?)\s*\{?(\\[A-Za-z]+)\}?\s*\{((?:[^{}]|\{[^{}]*\})*)\}/g,
      "\\def$2{\\operatorname$1{$3}}",
    )
    .replace(
      /\\(?:re)?newcommand\*?\s*(?:\{\s*(\\[A-Za-z]+)\s*\}|(\\[A-Za-z]+))/g,
      "\\def$1$2{}\\renewcommand{$1$2}",
    )
    .replace(/\\(begin|end)\{(align|alignat|equation|gather)\}/g, "\\$1{$2*}")
    .replace(/\\(begin|end)\{multline\*?\}/g, "\\$1{gather*}")
    .replace(/\\begin\{eqnarray\*?\}/g, "\\begin{darray}{rcl}")
    .replace(/\\end\{eqnarray\*?\}/g, "\\end{darray}");
}

let known = { definitions: "", macros: MATHJAX_MACROS as Macros };

/** The macros that one cell starts with. `definitions` is from `macrosOf`, and the same for all of a notebook. */
export function macrosFrom(definitions: string): Macros {
  if (!definitions) return { ...MATHJAX_MACROS };
  if (definitions !== known.definitions) {
    const macros = { ...MATHJAX_MACROS };
    for (const tex of definitions.split("\0")) typeset({ written: tex, tex, isDisplay: true }, macros);
    known = { definitions, macros };
  }
  return { ...known.macros };
}

/** A formula with a fault is shown as it was written. What it defines is added to `macros`. */
export function typeset({ written, tex, isDisplay }: Formula, macros: Macros): HTMLElement {
  const element = document.createElement("span");
  const displayMode = isDisplay || /\\begin\{(align|equation|gather|split|eqnarray)\*?\}|\\tag\b/.test(tex);
  try {
    katex.render(inKatexDialect(tex), element, { ...OPTIONS, displayMode, macros });
  } catch (error) {
    element.className = "nb-bad-formula";
    element.textContent = written;
    element.title = error instanceof katex.ParseError ? error.rawMessage : "This formula cannot be drawn.";
  }
  return element;
}
