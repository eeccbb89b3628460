// What each column holds, and the values that its cells stand for. The preview shows these values and the
// script gets them, so the two cannot disagree.

import {
  type DecimalMark,
  isMissing,
  isMissingNumber,
  type Readings,
  readNumber,
} from "../../lib/numbers.ts";
import type { OnProgress } from "../../projects/incoming.ts";
import { areMany, countingOf, namesRows } from "./counting.ts";
import { commonest, type Separator, tally } from "./records.ts";
import { quoted, type Table } from "./table.ts";

export type Kind = "number" | "category";
export type Value = number | string | null;

export const DATES = "dates";
const COUNTS_ROWS = "row numbers";
const FEW_VALUES = 10;
/** As a number: a spreadsheet's count of days, or 20240131. */
const DATE_NUMBER = /^([2-6]\d{4}|(19|20)\d\d[01]\d[0-3]\d)$/;
const NAMES_A_DATE = /(^|[ _.-])(date|fecha)([ _.-]|$)|datum|^day$/i;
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
  /** Its numbers are like row numbers, but are taken to be more than that. */
  mayCountRows: boolean;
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
    return profileOf(name, cells, lines, cells.map(readNumber));
  });
}

/** The columns as they would be in a file that never had those lines. */
export function withoutLines(profiles: Profile[], leftOut: ReadonlySet<number>): Profile[] {
  if (leftOut.size === 0) return profiles;
  const stays = profiles[0]?.lines.map((line) => !leftOut.has(line)) ?? [];
  const kept = <T>(items: T[]) => items.filter((_, row) => stays[row]);
  const lines = kept(profiles[0]?.lines ?? []);
  return profiles.map(({ name, cells, readings }) => profileOf(name, kept(cells), lines, kept(readings)));
}

function profileOf(name: string, cells: string[], lines: number[], readings: Profile["readings"]): Profile {
  const numbers = readings.filter((both) => both !== undefined);
  const kind = 2 * numbers.length > givenCells({ cells, readings }).length ? "number" : "category";
  const mark = kind === "number" ? commonest(numbers.map(onlyMark).filter(Boolean)) : undefined;
  return {
    name,
    cells,
    lines,
    readings,
    kind,
    mark,
    drawback: undefined,
    mayCountRows: false,
    columns: new Map(),
  };
}

function givenCells({ cells, readings }: Pick<Profile, "cells" | "readings">): string[] {
  return cells.filter((cell, row) => readings[row] || !isMissingNumber(cell));
}

/** For arithmetic on a column whose questions are not yet answered. NaN where a cell is no number. */
export function roughNumbers({ readings, mark }: Profile, fileMark: DecimalMark): number[] {
  return readings.map((both) => both?.[mark ?? onlyMark(both) ?? fileMark] ?? Number.NaN);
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

/** How to read a column: as numbers, or as categories. */
type Way = { mark: DecimalMark | undefined; emptiesStrays: boolean } | { exactSpelling: boolean };

export function columnOf(profile: Profile, way: Way): Column {
  const key = JSON.stringify(way);
  let column = profile.columns.get(key);
  if (!column) {
    const read =
      "exactSpelling" in way
        ? categoriesOf(profile, way.exactSpelling)
        : numbersOf(profile, way.mark, way.emptiesStrays);
    column = { ...read, different: new Set(read.values.filter((value) => value !== null)).size };
    profile.columns.set(key, column);
  }
  return column;
}

type Uncounted = Omit<Column, "different">;

function categoriesOf({ name, cells }: Profile, exactSpelling: boolean): Uncounted {
  const notes: string[] = [];
  const usual = usualSpellings(cells.filter((cell) => !isMissing(cell)));
  const changed = [...usual].filter(([cell, spelling]) => cell !== spelling);
  // AA, Aa and aa: where the spelling is all that differs, it is what the column is about.
  const keepsApart = exactSpelling || new Set(usual.values()).size === 1;
  if (changed[0]) {
    const [cell, spelling] = changed[0].map(quoted);
    const more = changed.length > 1 ? `, and likewise ${changed.length - 1} more` : "";
    const told = keepsApart
      ? `${cell} and ${spelling} are different categories`
      : `${cell} is read as ${spelling}`;
    notes.push(`In ${quoted(name)}, ${told}${more}.`);
  }
  const marker = cells.find((cell) => cell && isMissing(cell));
  if (marker) notes.push(`In ${quoted(name)}, ${quoted(marker)} counts as empty.`);
  const values = cells.map((cell) => (isMissing(cell) ? null : keepsApart ? cell : usual.get(cell)));
  return { name, kind: "category", values, notes };
}

/** For each cell, the commonest of those that differ from it only in capitals, spaces or a full stop at the end. */
function usualSpellings(cells: readonly string[]): Map<string, string> {
  const firsts = new Map<string, string>();
  const byCount = [...tally(cells)].sort((a, b) => b[1] - a[1]);
  return new Map(
    byCount.map(([cell]) => {
      const plain = cell
        .normalize("NFKC")
        .toUpperCase()
        .replace(/\s+/g, " ")
        .replace(/(?<!\d) | (?!\d)|\.$/g, "");
      if (!firsts.has(plain)) firsts.set(plain, cell);
      return [cell, firsts.get(plain) ?? cell];
    }),
  );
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

/** Says of each column whether it makes a poor input. */
export function withDrawbacks(profiles: readonly Profile[], fileMark: DecimalMark | undefined): Profile[] {
  const judged = profiles.map((profile): Profile => {
    const counting = countingIn(profile, fileMark);
    const drawback = counting === "yes" ? COUNTS_ROWS : drawbackOf(profile);
    return { ...profile, drawback, mayCountRows: counting === "maybe" };
  });
  // Where there is nothing else but a measurement, the table is a curve, and a count before it is its x.
  const useful = judged.filter(({ drawback }) => !drawback);
  const isMeasured = ({ kind, cells }: Profile) => kind === "number" && new Set(cells).size >= FEW_VALUES;
  if (useful.length > 1 || !useful.every(isMeasured)) return judged;
  const end = useful[0] ? judged.indexOf(useful[0]) : judged.length;
  return judged.map((profile, index) =>
    index < end && countsRows(profile) && !namesRows(profile.name)
      ? { ...profile, drawback: undefined, mayCountRows: true }
      : profile,
  );
}

export function countsRows({ drawback }: Pick<Profile, "drawback">): boolean {
  return drawback === COUNTS_ROWS;
}

function countingIn(profile: Profile, fileMark: DecimalMark | undefined) {
  if (profile.kind === "category") {
    const given = givenCells(profile);
    return namesRows(profile.name) && areMany(new Set(given).size, given.length) ? "yes" : "no";
  }
  if (profile.readings.some((both) => both?.unit)) return "no";
  const verdicts = (fileMark ? [fileMark] : ([".", ","] as const)).map((mark) =>
    countingOf(
      profile.name,
      roughNumbers(profile, mark).filter((value) => !Number.isNaN(value)),
    ),
  );
  return verdicts.find((verdict) => verdict !== "no") ?? "no";
}

function drawbackOf(profile: Profile): string | undefined {
  const given = givenCells(profile);
  if (given.every((cell) => cell === given[0])) return "one value only";
  if (NAMES_A_DATE.test(profile.name) && given.every((cell) => DATE_NUMBER.test(cell))) return DATES;
  if (profile.kind === "number")
    return given.some((cell) => /^(0\d{2,}|\d{17,})$/.test(cell)) ? "codes" : undefined;
  if (given.every((cell) => DATE.test(cell))) return DATES;
  const different = new Set(given.map((cell) => cell.toUpperCase())).size;
  return different > Math.max(FEW_VALUES, given.length / 2) ? "names or free text" : undefined;
}
