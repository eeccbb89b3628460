// Finds the formulas in Markdown. As in Jupyter, they are taken out before the Markdown is read, so that a `|`, a `_`
// or a `<` in one means nothing there, and so that they also work inside HTML.

export interface Formula {
  /** As it was written, with its delimiters. */
  written: string;
  tex: string;
  isDisplay: boolean;
}

export const MAX_FORMULA_CHARS = 20_000;

const FENCE = /^[ \t>]*(?:[-*+] +|\d+[.)] +)?(?<fence>`{3,}(?=[^`\n]*$)|~{3,})/;
const OPENING = /(?<ticks>`+)|\\begin\{(?<environment>[A-Za-z]+\*?)\}|\\\\?[([]|\\.|\$\$?/;
const TEX_SIGNS = /[\\^_={]/;
const DEFINES = /\\(?:(?:re)?newcommand|providecommand|DeclareMathOperator|g?def|let)(?![a-z])/;

/** Gives `source` with each formula replaced by what `stand` returns for it. Code is left alone. */
export function replaceFormulas(source: string, stand: (formula: Formula) => string): string {
  const openings = new RegExp(`${FENCE.source}|${OPENING.source}`, "gm");
  let [result, copied, paragraphEnd] = ["", 0, -1];
  for (let match = openings.exec(source); match; match = openings.exec(source)) {
    const [opening, start, inside] = [match[0], match.index, openings.lastIndex];
    const { fence, ticks, environment } = match.groups ?? {};
    if (fence) {
      openings.lastIndex = endOf(new RegExp(`^[ \\t>]*${fence}+[ \\t]*$`, "gm"), source, inside);
      continue;
    }
    if (paragraphEnd < inside) paragraphEnd = endOf(/\n[ \t]*\n/g, source, inside);
    // Only what is plainly a formula may hold an empty line.
    const reach = environment || opening === "$$" ? source.length : paragraphEnd;
    const rest = source.slice(inside, Math.min(reach, inside + MAX_FORMULA_CHARS));
    if (ticks) {
      const length = rest.search(new RegExp(`(?<!\`)${ticks}(?!\`)`));
      if (length >= 0) openings.lastIndex = inside + length + ticks.length;
      continue;
    }
    const closing = environment ? `\\end{${environment}}` : closingOf(opening);
    const length = closing ? lengthUpTo(closing, rest, environment && opening) : -1;
    if (!closing || length < 0) continue;
    const end = inside + length + closing.length;
    const body = rest.slice(0, length);
    if (isProse(opening, body, source[start - 1] ?? "", source[end] ?? "")) continue;
    const written = source.slice(start, end);
    const tex = environment ? written : body;
    const isQuoted = tex.includes("\n") && /^ *>/.test(source.slice(source.lastIndexOf("\n", start) + 1));
    result += source.slice(copied, start);
    result += stand({
      written,
      tex: isQuoted ? tex.replace(/\n *>[ >]*/g, "\n") : tex,
      isDisplay: opening !== "$" && !opening.endsWith("("),
    });
    copied = openings.lastIndex = end;
  }
  return result + source.slice(copied);
}

/** The formulas of a notebook's Markdown cells that define macros, for `<Markdown macros>`. */
export function macrosOf(sources: readonly string[]): string {
  const found: string[] = [];
  for (const source of sources.filter((source) => DEFINES.test(source))) {
    replaceFormulas(source, ({ tex }) => {
      if (DEFINES.test(tex)) found.push(tex);
      return "";
    });
  }
  return found.join("\0");
}

function endOf(pattern: RegExp, source: string, from: number): number {
  pattern.lastIndex = from;
  return pattern.test(source) ? pattern.lastIndex : source.length;
}

function closingOf(opening: string): string | undefined {
  if (opening.startsWith("$")) return opening;
  return /[([]$/.test(opening) ? opening.replace("(", ")").replace("[", "]") : undefined;
}

/** Where `closing` is, outside braces if they balance, as in `$\text{if $x$}$`. `nested` opens one more. */
function lengthUpTo(closing: string, text: string, nested?: string): number {
  if (!text.includes(closing)) return -1;
  let [depth, first] = [0, -1];
  for (let at = 0; at < text.length; at++) {
    if (text.startsWith(closing, at)) {
      if (depth <= 0) return at;
      if (first < 0) first = at;
      if (nested) depth--;
    } else if (nested && text.startsWith(nested, at)) depth++;
    else if (text[at] === "\\") at++;
    else if (text[at] === "{") depth++;
    else if (text[at] === "}") depth--;
  }
  return first;
}

/** Prices, and brackets that were escaped only to keep them from being a link. */
function isProse(opening: string, body: string, before: string, after: string): boolean {
  if (!body.trim() || body.includes("`")) return true;
  if (opening === "\\[") return !TEX_SIGNS.test(body) && !/^\s|[+<>]/.test(body);
  if (opening !== "$") return false;
  const hasWords = /(^|\s)[a-z]{2,}[.,]?\s/i.test(body) && !/[\\^_{]/.test(body);
  if (/\d/.test(before)) return hasWords || (/\d$/.test(body) && !TEX_SIGNS.test(body));
  if (!/^ ?\.?\d/.test(body)) return false;
  return (hasWords && /[\s(]$/.test(body)) || (/\d/.test(after) && !body.includes("\\"));
}
