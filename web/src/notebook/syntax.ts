// Markdown's syntax. What comes out is HTML that nobody has checked yet, with a word in place of each formula.

import MarkdownIt from "markdown-it";
import { randomId } from "../lib/ids.ts";
import { type Formula, replaceFormulas } from "./formulas.ts";

const markdown = new MarkdownIt({ html: true, linkify: true });
// Otherwise `train.py` would be a site in Paraguay.
markdown.linkify.set({ fuzzyLink: false });
// Addresses are judged later, together with those in raw HTML.
markdown.validateLink = () => true;

/** Letters and digits, which pass through Markdown, HTML and addresses unchanged. No text can guess them. */
const MARK = `x${randomId()}x`;
export const STAND_IN = new RegExp(`${MARK}(\\d+)x`, "g");

/** Moves the text's formulas to the end of `formulas`. */
export function withStandIns(text: string, formulas: Formula[]): string {
  return replaceFormulas(text.replace(/\r\n?/g, "\n"), (formula) => `${MARK}${formulas.push(formula) - 1}x`);
}

/** Puts the formulas back as they were written. */
export function restored(text: string, formulas: readonly Formula[]): string {
  return text.replace(STAND_IN, (_, index) => formulas[Number(index)]?.written ?? "");
}

export function parseMarkdown(source: string): { html: string; formulas: Formula[] } {
  const formulas: Formula[] = [];
  return { html: markdown.render(withStandIns(source, formulas)), formulas };
}

export interface Heading {
  level: number;
  text: string;
  /** What a link to it has after `#`. Its element has this as `data-anchor`. */
  anchor: string;
}

/** Jupyter's rule. */
export function anchorOf(heading: string): string {
  return heading.trim().replaceAll(" ", "-");
}

export function headingsOf(source: string): Heading[] {
  if (!/#|^ *[=-]+\s*$|<h\d/im.test(source)) return [];
  const { html, formulas } = parseMarkdown(source);
  return [...html.matchAll(/<h([1-6])\b[^<>]*>(.{0,2000}?)<\/h\1>/gis)].flatMap(([, level, inner = ""]) => {
    const plain = inner.replace(/<[^<>]*>/g, "").replace(/&#?\w+;/g, markdown.utils.unescapeAll);
    const text = restored(plain, formulas).trim();
    return text ? [{ level: Number(level), text, anchor: anchorOf(text) }] : [];
  });
}
