// What the prompt knows of Python and of its own past.

import { readStored, writeStored } from "../lib/storage.ts";

const MAX_ENTRIES = 100;
const STRING_OR_COMMENT = /("""|''')(?:\\[\s\S]|[^\\])*?\1|(?!"""|''')(["'])(?:\\[\s\S]|[^\\\n])*?\2|#.*/g;

/** How to indent the next line if `source` is unfinished, or null if it can run. A blank line ends a block. */
export function nextIndent(source: string): string | null {
  const code = source.replace(STRING_OR_COMMENT, (found) => (found.startsWith("#") ? "" : "0"));
  const last = code.slice(code.lastIndexOf("\n") + 1);
  const indent = /^\s*/.exec(last)?.[0] ?? "";
  if (/"""|'''/.test(code)) return "";
  if (source.slice(source.lastIndexOf("\n") + 1).trim() === "") return null;
  if (/:\s*$/.test(last)) return `${indent}    `;
  const isOpen = code.split(/[([{]/).length > code.split(/[)\]}]/).length;
  const isInBlock = indent !== "" && /:\s*\n/.test(code);
  return isOpen || isInBlock || /^@|\\$/.test(last) ? indent : null;
}

/** What has been typed in this tab, and a place in it. */
export class History {
  private entries = readStored<string[]>("sessionStorage", "prompt") ?? [];
  private place = this.entries.length;
  private draft = "";

  add(source: string): void {
    this.entries = [...this.entries.filter((entry) => entry !== source), source].slice(-MAX_ENTRIES);
    this.place = this.entries.length;
    writeStored("sessionStorage", "prompt", this.entries);
  }

  /** Gives what to show in place of `shown`. */
  move(by: -1 | 1, shown: string): string {
    if (this.place === this.entries.length) this.draft = shown;
    this.place = Math.min(Math.max(this.place + by, 0), this.entries.length);
    return this.entries[this.place] ?? this.draft;
  }
}
