// What each column holds, and the values that its cells stand for. The preview shows these values and the
// script gets them, so the two cannot disagree.

import type { OnProgress } from "../projects/incoming.ts";
import { type DecimalMark, isMissing, isMissingNumber, type Readings, readNumber } from "./numbers.ts";
import { commonest, type Separator } from "./records.ts";
import { quoted, type Table } from "./table.ts";

export type Kind = "number" | "category";
export type Value = number | string | null;

const NAMES_A_ROW = /^(id|index|idx|no\.?|nr\.?|#|row( ?(number|names?))?|unnamed: \d+|column 1)$|[ _.-]id$/i;
const DATE = /^\d{1,4}([-/.])\d{1,2}\1\d{1,4}\b/;

/** What a column's cells say of themselves, before any choice. */
export interface Profile {
  name: string;
  cells: string[];
  lines: number[];
  /** For each cell, if it is a number. */
  readings: (Readings | undefined)[];
  kind: Kind;
  /** The decimal mark, where some cell can be read in only one way. */
  mark: DecimalMark | undefined;
  /** Why it makes a poor input, if it does. */
  drawback: string | undefined;
  /** Each way in which it has been read, since a choice changes only a column or two of a large table. */
  columns: Map<string, Column>;
}

/** What has to be answered before a column can be used. */
export type Question =
  { about: "mark"; text: string; readings: Readings } | { about: "strays"; text: string };

export interface Column {
  name: string;
  kind: Kind;
  /** Null for an empty cell, and undefined for one that awaits the answer. */
  values: (Value | undefined)[];
  different: number;
  question?: Question;
  notes: string[];
}

export function profilesOf({ names, rows }: Table, onProgress: OnProgress): Profile[] {
  const lines = rows.map(({ line }) => line);
  return names.map((name, index) => {
    onProgress(index / names.length);
    const cells = rows.map((row) => row.cells[index] ?? "");
    const readings = cells.map(readNumber);
    const given = cells.filter((cell, row) => readings[row] || !isMissingNumber(cell));
    const numbers = readings.filter((both) => both !== undefined);
    const kind = 2 * numbers.length > given.length ? "number" : "category";
    const mark = kind === "number" ? commonest(numbers.map(onlyMark).filter(Boolean)) : undefined;
    return {
      name,
      cells,
      lines,
      readings,
      kind,
      mark,
      drawback: drawbackOf(name, kind, given),
      columns: new Map(),
    };
  });
}

/** The mark for columns that do not show their own: the one that all the others show. */
export function markOfFile(profiles: readonly Profile[], separator: Separator): DecimalMark | undefined {
  const marks = new Set(profiles.flatMap(({ mark }) => mark ?? []));
  if (marks.size > 0) return marks.size === 1 ? [...marks][0] : undefined;
  // Commas between the cells and in no number: a point is then what it is nearly everywhere.
  const hasComma = () =>
    profiles.some(({ cells, readings }) => cells.some((cell, row) => readings[row] && cell.includes(",")));
  return separator === "," && !hasComma() ? "." : undefined;
}

/** With no `numbers`, its cells are categories. */
export function columnOf(
  profile: Profile,
  numbers?: { mark: DecimalMark | undefined; emptiesStrays: boolean },
): Column {
  const way = JSON.stringify(numbers ?? null);
  let column = profile.columns.get(way);
  if (!column) {
    const read = numbers ? numbersOf(profile, numbers.mark, numbers.emptiesStrays) : categoriesOf(profile);
    column = { ...read, different: new Set(read.values.filter((value) => value !== null)).size };
    profile.columns.set(way, column);
  }
  return column;
}

type Uncounted = Omit<Column, "different">;

function categoriesOf({ name, cells }: Profile): Uncounted {
  const spellings = new Map<string, string>();
  const notes: string[] = [];
  for (const cell of new Set(cells)) {
    const plain = cell
      .normalize("NFKC")
      .toLowerCase()
      .replace(/\s+|\.$/g, "");
    const other = spellings.get(plain);
    if (other && notes.length === 0 && !isMissing(cell)) {
      notes.push(`In ${quoted(name)}, ${quoted(other)} and ${quoted(cell)} count as different categories.`);
    }
    spellings.set(plain, cell);
  }
  const marker = cells.find((cell) => cell && isMissing(cell));
  if (marker) notes.push(`In ${quoted(name)}, ${quoted(marker)} counts as empty.`);
  return { name, kind: "category", values: cells.map((cell) => (isMissing(cell) ? null : cell)), notes };
}

function numbersOf(profile: Profile, fileMark: DecimalMark | undefined, emptiesStrays: boolean): Uncounted {
  const { name, cells, lines, readings } = profile;
  const mark = profile.mark ?? fileMark;
  const unit = unitOf(profile);
  function read(both: Readings | undefined): number | undefined {
    // 12 among percentages could be 12% or 1200%, but a bare amount among dollars is in dollars.
    const fits = both?.unit === unit || (both?.unit === "" && (unit !== "%" || both["."] === 0));
    return both && fits ? both[mark ?? onlyMark(both) ?? "."] : undefined;
  }
  const strays: number[] = [];
  const unclear: number[] = [];
  const values = cells.map((cell, row) => {
    const both = readings[row];
    const value = read(both);
    if (value === undefined) {
      if (isMissingNumber(cell)) return null;
      strays.push(row);
      return emptiesStrays ? null : undefined;
    }
    if (!both || onlyMark(both) || both["."] === both[","]) return value;
    unclear.push(row);
    return mark && value;
  });
  const column: Uncounted = { name, kind: "number", values, notes: [] };
  const placeOf = (row: number) => `In ${quoted(name)}, ${quoted(cells[row] ?? "")} on line ${lines[row]}`;

  if (strays[0] !== undefined) {
    const more = strays.length > 1 ? `, nor are ${strays.length - 1} more` : "";
    const text = `${placeOf(strays[0])} is not a number like the others${more}.`;
    if (emptiesStrays) column.notes.push(`${text} Such cells count as empty.`);
    else column.question = { about: "strays", text };
  }
  // With a known mark, 1.234 as it stands needs no word. Every other reading is told.
  const row = mark === "." ? unclear.find((each) => cells[each]?.includes(",")) : unclear[0];
  const both = row === undefined ? undefined : readings[row];
  if (row !== undefined && both) {
    if (mark) column.notes.push(`${placeOf(row)} is read as ${values[row]}.`);
    else
      column.question = { about: "mark", text: `${placeOf(row)} can be read in two ways.`, readings: both };
  }
  if (unit === "%") column.notes.push(`In ${quoted(name)}, percentages are fractions: 12% is 0.12.`);
  return column;
}

function onlyMark(both: Readings): DecimalMark | undefined {
  if (both["."] === undefined) return ",";
  return both[","] === undefined ? "." : undefined;
}

function unitOf({ readings }: Profile): string {
  const units = readings.filter((both) => both !== undefined).map(({ unit }) => unit);
  const signed = commonest(units.filter(Boolean)) ?? "";
  return signed === "%" ? (commonest(units) ?? "") : signed;
}

/** A row's number gives the answer away in a file that is sorted by it, and says nothing of a new row. */
function drawbackOf(name: string, kind: Kind, given: readonly string[]): string | undefined {
  if (given.every((cell) => cell === given[0])) return "one value only";
  const different = () => new Set(given).size;
  if (kind === "category") {
    if (given.every((cell) => DATE.test(cell))) return "dates";
    return different() > Math.max(10, given.length / 2) ? "names or free text" : undefined;
  }
  const isCounted = given.every((cell, index) => Number(cell) === Number(given[0]) + index);
  const isNamedSo = NAMES_A_ROW.test(name) || /[a-z]I[dD]$/.test(name);
  const isUnique = () => different() === given.length && given.every((cell) => /^\d+([.,]0)?$/.test(cell));
  if (isNamedSo && (name === "column 1" ? isCounted : isUnique())) return "row numbers";
  return given.some((cell) => /^(0\d{2,}|\d{17,})$/.test(cell)) ? "codes" : undefined;
}
