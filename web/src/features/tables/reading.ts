// A table's bytes, read with whatever the user has chosen and guesses for the rest.

import { messageOf } from "../../lib/errors.ts";
import type { DecimalMark } from "../../lib/numbers.ts";
import type { OnProgress } from "../../projects/incoming.ts";
import {
  markOfFile,
  type Profile,
  profilesOf,
  roughNumbers,
  withDrawbacks,
  withoutLines,
} from "./columns.ts";
import { writeLines } from "./lines.ts";
import {
  decode,
  ENCODINGS,
  type Encoding,
  guessEncoding,
  guessSeparator,
  type Row,
  readRows,
  type Separator,
} from "./records.ts";
import { findTable, leftOutNote, rowText, type Table } from "./table.ts";
import { findTotals, type Totals } from "./totals.ts";

export interface Format {
  encoding?: Encoding;
  separator?: Separator;
  /** 0 for no header. */
  headerLine?: number;
}

/** Rows go by their line. */
export interface RowChoices {
  leftOut?: readonly number[];
  /** Those that were taken for totals, but are data. */
  kept?: readonly number[];
}

export interface ReadTable {
  /** With those that are left out, which the profiles lack. */
  rows: Row[];
  /** The lines of the rows that were taken for totals. */
  totals: number[];
  profiles: Profile[];
  mark: DecimalMark | undefined;
  notes: string[];
}

export interface Reading {
  /** As far as it came to be known. */
  format: Format;
  fault?: string;
  table?: ReadTable;
}

export function readTable(
  bytes: Uint8Array,
  chosen: Format,
  byHand: RowChoices,
  onProgress: OnProgress,
): Reading {
  const format = { ...chosen };
  try {
    format.encoding ??= guessEncoding(bytes);
    const text = decode(bytes, format.encoding);
    format.separator ??= guessSeparator(text);
    const rows = readRows(text, format.separator, (fraction) => onProgress(fraction / 2));
    const table = findTable(rows, format.headerLine, new Set(byHand.leftOut));
    format.headerLine = table.headerLine;
    const profiles = profilesOf(table, (fraction) => onProgress((1 + fraction) / 2));
    const isGuess = !chosen.encoding && format.encoding === "windows-1252";
    const guess = `The file is not UTF-8, and is read as “${ENCODINGS[format.encoding]}”. If letters look wrong, choose another encoding.`;
    const read = withoutTotals(table, profiles, format.separator, byHand);
    return { format, table: isGuess ? { ...read, notes: [guess, ...read.notes] } : read };
  } catch (error) {
    return { format, fault: messageOf(error) };
  }
}

function withoutTotals(table: Table, whole: Profile[], separator: Separator, byHand: RowChoices): ReadTable {
  const [leftOut, kept] = [new Set(byHand.leftOut), new Set(byHand.kept)];
  const { found, doubtful } = totalsIn(whole, markOfFile(whole, separator));
  const rowsAt = (indices: number[]) => indices.flatMap((index) => table.rows[index] ?? []);
  const isUndecided = ({ line }: Row) => !leftOut.has(line) && !kept.has(line);
  const totals = rowsAt(found).filter(isUndecided);
  const lines = new Set(whole[0]?.lines);
  const needless = [...leftOut].filter((line) => !lines.has(line));
  const notes = [
    ...table.notes,
    ...leftOutNote(totals, "for summing up other rows"),
    ...rowsAt(doubtful)
      .filter(isUndecided)
      .map((row) => `Line ${row.line} is kept, but may be a total. If it is, leave it out: ${rowText(row)}`),
    ...leftOutNote(
      table.rows.filter(({ line }) => leftOut.has(line)),
      "by your choice",
    ),
    ...(needless.length > 0 ? [`There is no row to leave out on line ${writeLines(needless)}.`] : []),
  ];
  const profiles = withoutLines(whole, new Set([...leftOut, ...totals.map(({ line }) => line)]));
  const mark = markOfFile(profiles, separator);
  return {
    rows: table.rows,
    totals: rowsAt(found).map(({ line }) => line),
    profiles: withDrawbacks(profiles, mark),
    mark,
    notes,
  };
}

/** While the decimal mark is open, a row may add up under either. */
function totalsIn(profiles: readonly Profile[], mark: DecimalMark | undefined): Totals {
  const totals = findTotals(
    profiles.map((profile) => ({
      cells: profile.cells,
      numbers: profile.kind === "number" ? roughNumbers(profile, mark ?? ".") : undefined,
    })),
  );
  return mark || totals.found.length > 0 ? totals : totalsIn(profiles, ",");
}
