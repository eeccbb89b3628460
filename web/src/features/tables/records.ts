// From a file's bytes to its records: the encoding, the separator, and the line on which each record starts.

import Papa from "papaparse";
import { readNumber } from "../../lib/numbers.ts";
import type { OnProgress } from "../../projects/incoming.ts";

export const MAX_TABLE_BYTES = 20 * 2 ** 20;
export const MAX_ROWS = 100_000;
export const MAX_COLUMNS = 500;
const MAX_CELLS = 2_000_000;
const SAMPLE_CHARS = 50_000;

export const SEPARATORS = { "\t": "Tab", ";": "Semicolon", "|": "Bar", ",": "Comma", " ": "Space" } as const;
export type Separator = keyof typeof SEPARATORS;

export const ENCODINGS = {
  "utf-8": "UTF-8",
  "utf-16le": "UTF-16",
  "utf-16be": "UTF-16, big-endian",
  "windows-1252": "Windows, Western",
  "windows-1250": "Windows, Central European",
  "windows-1251": "Windows, Cyrillic",
  "windows-1253": "Windows, Greek",
  "windows-1254": "Windows, Turkish",
  macintosh: "Mac Roman",
  shift_jis: "Japanese",
  gbk: "Chinese, simplified",
  "euc-kr": "Korean",
} as const;
export type Encoding = keyof typeof ENCODINGS;

/** A row of the file that is not empty. Its cells are trimmed. */
export interface Row {
  line: number;
  cells: string[];
  /** How many of them are not empty. */
  filled: number;
}

export function guessEncoding(bytes: Uint8Array): Encoding {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  try {
    new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    return "utf-8";
  } catch {
    return "windows-1252";
  }
}

export function decode(bytes: Uint8Array, encoding: Encoding): string {
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
  if (text.startsWith("PK\x03\x04") || (bytes[0] === 0xd0 && bytes[1] === 0xcf)) {
    throw new Error("This is a spreadsheet's own file, not text. Save its sheet as CSV, and bring that.");
  }
  if (text.includes("\0"))
    throw new Error("This file has zero bytes in it, so it is either not text, or UTF-16.");
  if (/^\s*(<!doctype|<html|<\?xml|\[\s*\{|\{\s*")/i.test(text)) {
    throw new Error("This is a web page, XML or JSON, not a table. Save the data as CSV, and bring that.");
  }
  return text;
}

/** The one that gives the most rows of one width, and the most numbers in them. */
export function guessSeparator(text: string): Separator {
  const declared = /^"?sep=([\t;|,])/i.exec(text)?.[1];
  if (declared) return declared as Separator;
  const sample = text.slice(0, SAMPLE_CHARS);
  const score = (separator: Separator) => {
    const rows = Papa.parse<string[]>(sample, { delimiter: separator, newline: "\n" }).data;
    const width = commonest(rows.map((row) => row.length).filter((length) => length > 1));
    const even = rows.filter((row) => row.length === width);
    const numbers = even.flat().filter((cell) => readNumber(cell.trim())).length;
    // Decimal commas make a file look split by commas too, so a comma has to win clearly.
    return (even.length + numbers) * (separator === "," ? 0.7 : 1);
  };
  const scored = (["\t", ";", "|", ","] as const).map((separator) => ({
    separator,
    score: score(separator),
  }));
  const best = scored.reduce((most, next) => (next.score > most.score ? next : most));
  return best.score > 0 ? best.separator : ",";
}

export function readRows(text: string, separator: Separator, onProgress: OnProgress): Row[] {
  const rows: Row[] = [];
  let line = 1;
  let count = 0;
  // Columns that are lined up with spaces have any number of them in between.
  const source = separator === " " ? text.replace(/ +/g, " ").replace(/^ | $/gm, "") : text;
  Papa.parse<string[]>(source, {
    delimiter: separator,
    newline: "\n",
    step({ data, errors, meta }) {
      onProgress(meta.cursor / source.length);
      if (errors.length > 0) {
        throw new Error(
          `Line ${line} has a quotation mark that is not closed, or has text after its closing one.`,
        );
      }
      const cells = data.map(tidy);
      const filled = cells.filter(Boolean).length;
      if (filled > 0 && !(line === 1 && /^sep=/i.test(cells[0] ?? ""))) rows.push({ line, cells, filled });
      count += filled > 0 ? cells.length : 0;
      if (count > MAX_CELLS || rows.length > MAX_ROWS + 100) throw new Error(TOO_LARGE);
      line += data.some((cell) => cell.includes("\n")) ? data.join("").split("\n").length : 1;
    },
  });
  return rows;
}

export const TOO_LARGE = `This table is too large. It can have up to ${MAX_ROWS.toLocaleString("en")} rows, ${MAX_COLUMNS} columns and ${MAX_CELLS.toLocaleString("en")} cells.`;

export function commonest<T>(values: Iterable<T>): T | undefined {
  let best: [T | undefined, number] = [undefined, 0];
  for (const entry of tally(values)) if (entry[1] > best[1]) best = entry;
  return best[0];
}

export function tally<T>(values: Iterable<T>): Map<T, number> {
  const counts = new Map<T, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return counts;
}

/** A space before its quotes leaves a cell quoted, and Excel writes ="007" to keep the zeros. */
function tidy(cell: string): string {
  if (/^[\w.-]*$/.test(cell)) return cell;
  const trimmed = cell.replace(/[\u200b\ufeff]/g, "").trim();
  return (/^=?"([^"]*)"$/.exec(trimmed)?.[1]?.trim() ?? trimmed).normalize();
}
