// Finds the table among a file's rows: its header, and what lies above, below and between that is no data.
// Whatever is left out is told in a note.

import { isMissingNumber, readNumber } from "../../lib/numbers.ts";
import { commonest, MAX_COLUMNS, MAX_ROWS, type Row, TOO_LARGE } from "./records.ts";

const SAMPLE_ROWS = 300;
const PREAMBLE_ROWS = 30;
const SIGNS = /^[\p{P}\p{S}\s]+$/u;

export interface Table {
  names: string[];
  /** Each has a cell for each name. */
  rows: Row[];
  /** 0 if the file has no header. */
  headerLine: number;
  notes: string[];
}

/** The rows on the `excused` lines are about to be left out by hand, so they need not fit. */
export function findTable(
  all: readonly Row[],
  chosenHeaderLine: number | undefined,
  excused: ReadonlySet<number>,
): Table {
  if (all.length === 0) throw new Error("This file is empty.");
  const shape = shapeOf(all.slice(0, SAMPLE_ROWS));
  if (shape.filled < 2) {
    throw new Error(
      "Only one column was found, and training needs two. If there are more, choose their separator.",
    );
  }
  const first = chosenHeaderLine ? all.find(({ line }) => line === chosenHeaderLine) : firstRow(all, shape);
  if (!first) throw new Error(`Line ${chosenHeaderLine} is empty, so it cannot hold the columns' names.`);
  const hasHeader = chosenHeaderLine === undefined ? isHeader(first, shape) : chosenHeaderLine > 0;

  const notes: string[] = [];
  const leaveOut = (rows: readonly Row[], reason: string) => notes.push(...leftOutNote(rows, reason));
  const start = all.indexOf(first);
  leaveOut(all.slice(0, start), "above the table");
  if (!hasHeader) notes.push("The first row is taken as data, not as names, so the columns are numbered.");

  const rest = all.slice(start + Number(hasHeader));
  const bare = rest.filter((row) => hasOnlySigns(row, shape));
  const below = bare.length > 0 ? rest.filter((row) => !hasOnlySigns(row, shape)) : rest;
  leaveOut(bare, "for having only signs");
  if (hasHeader && below[0] && isUnits(below[0], shape)) leaveOut(below.splice(0, 1), "as a row of units");
  const end = below.findLastIndex((row) => !isRemark(row, shape)) + 1;
  leaveOut(below.slice(end), "below the table");
  const isRepeat = ({ cells }: Row) => hasHeader && first.cells.every((name, index) => name === cells[index]);
  const isAside = (row: Row) => isRepeat(row) || (row.cells[0]?.startsWith("#") && isRemark(row, shape));
  const body = below.slice(0, end).filter((row) => !isAside(row));
  leaveOut(below.slice(0, end).filter(isAside), "as a comment or a repeated header");
  if (body.length === 0) throw new Error("This file has column names, but no rows below them.");

  const width = first.cells.length;
  const needed = body.filter(({ line }) => !excused.has(line));
  checkWidths(needed, first);
  const usual = Math.min(width, commonest(body.map(({ cells }) => cells.length)) ?? 0);
  const short = needed.filter(({ cells }) => cells.length < usual);
  if (short.length > 0)
    notes.push(`Cells are lacking on ${linesText(short)}. The last columns count as empty there.`);

  const kept = first.cells.flatMap((_, index) => (body.some(({ cells }) => cells[index]) ? [index] : []));
  if (kept.length > MAX_COLUMNS || body.length > MAX_ROWS) throw new Error(TOO_LARGE);
  const empty = hasHeader ? first.cells.filter((name, index) => name && !kept.includes(index)) : [];
  if (empty.length > 0) notes.push(`Left out for being empty: ${empty.slice(0, 10).map(quoted).join(", ")}`);
  return {
    names: uniqueNames(kept.map((index) => (hasHeader && first.cells[index]) || "")),
    rows: body.map((row) => ({ ...row, cells: kept.map((index) => row.cells[index] ?? "") })),
    headerLine: hasHeader ? first.line : 0,
    notes,
  };
}

interface Shape {
  /** How many columns have anything in them. */
  filled: number;
  /** The indices of those that hold mostly numbers. */
  numeric: number[];
  /** The indices of those whose categories are mostly signs, such as + and -. */
  signed: number[];
}

function shapeOf(sample: readonly Row[]): Shape {
  const width =
    commonest(sample.map(({ cells }) => cells.length).slice(-Math.ceil(sample.length * 0.75))) ?? 0;
  const columns = Array.from({ length: width }, (_, index) =>
    sample.map(({ cells }) => cells[index] ?? "").filter(Boolean),
  );
  const isNumeric = (cells: string[]) =>
    2 * cells.filter(readNumber).length > cells.filter((cell) => !isMissingNumber(cell)).length;
  const isSigned = (cells: string[]) => {
    const signs = cells.filter((cell) => SIGNS.test(cell)).length;
    return signs > 2 && 2 * signs > cells.length && !isNumeric(cells);
  };
  return {
    filled: columns.filter((cells) => cells.length > 0).length,
    numeric: columns.flatMap((cells, index) => (isNumeric(cells) ? [index] : [])),
    signed: columns.flatMap((cells, index) => (isSigned(cells) ? [index] : [])),
  };
}

/** The header, or without one the first row of data. */
function firstRow(all: readonly Row[], shape: Shape): Row | undefined {
  const early = all
    .slice(0, PREAMBLE_ROWS)
    .filter((row) => !isRemark(row, shape) && 2 * row.filled >= shape.filled);
  let first = early[0] ?? all[0];
  // A line such as "Exported, 1 May" can pass for a narrow table's header, until a better one follows.
  for (const row of early.slice(1, 8)) {
    if (hasOnlySigns(row, shape)) continue;
    if (first && hasOnlySigns(first, shape) && isHeader(row, shape)) first = row;
    if (!first || shape.numeric.length === 0) break;
    const isApart = row.line > (all[all.indexOf(row) - 1]?.line ?? 0) + 1 || !isHeader(first, shape);
    const isWider = row.filled > first.filled || (row.filled === first.filled && isApart);
    if (isWider && !row.cells.some(readNumber) && shape.numeric.every((index) => isWord(row.cells[index])))
      first = row;
  }
  return first;
}

function isHeader({ cells }: Row, { numeric }: Shape): boolean {
  // Names can be numbers too: 0, 1, 2 from pandas, or years.
  const names = numeric.flatMap((index) => (cells[index] ? Number(cells[index]) : []));
  const [start = Number.NaN] = names;
  const areCounted =
    names.length > 2 && (start === 0 || start >= 1900) && names.every((name, at) => name === start + at);
  return numeric.length === 0 || areCounted || numeric.some((index) => isWord(cells[index]));
}

function isWord(cell = ""): boolean {
  return !isMissingNumber(cell) && !readNumber(cell);
}

/** A title, a source or a footnote. */
function isRemark({ cells, filled }: Row, shape: Shape): boolean {
  const isNarrow = cells[0]?.startsWith("#") && 2 * filled <= shape.filled;
  return Boolean(isNarrow) || (filled === 1 && cells.some(isWord));
}

/** A ruled line, or units such as - and %. */
function hasOnlySigns({ cells }: Row, shape: Shape): boolean {
  const isBare = (cell: string, index: number) =>
    !cell || (SIGNS.test(cell) && !shape.signed.includes(index));
  return cells.every(isBare);
}

/** It has words where numbers belong: either many, or else nothing that a row of data would have. */
function isUnits(row: Row, shape: Shape): boolean {
  const { numeric } = shape;
  const words = numeric.filter((index) => isWord(row.cells[index])).length;
  if (words === 0 || row.cells.some(readNumber)) return false;
  const texts = row.cells.map((cell, index) => (numeric.includes(index) ? "" : cell));
  return (numeric.length > 1 && 2 * words >= numeric.length) || hasOnlySigns({ ...row, cells: texts }, shape);
}

/** A cell too many shifts its neighbours into the wrong columns, so the row can be neither kept nor mended. */
function checkWidths(body: readonly Row[], first: Row): void {
  const width = first.cells.length;
  const long = body.find(({ cells }) => cells.slice(width).some(Boolean));
  if (!long) return;
  throw new Error(
    `Line ${long.line} has ${long.cells.length} cells, but line ${first.line} has ${width}. A cell that holds the separator, such as 1,5 between commas, needs quotation marks around it. Or leave that line out, or choose another separator or header line.`,
  );
}

function uniqueNames(given: readonly string[]): string[] {
  const names = new Set<string>();
  for (const [index, cell] of given.entries()) {
    const name = cell.replace(/\s+/g, " ").slice(0, 100) || `column ${index + 1}`;
    let unique = name;
    for (let count = 2; names.has(unique); count++) unique = `${name} (${count})`;
    names.add(unique);
  }
  return [...names];
}

/** Empty if there are no such rows. */
export function leftOutNote(rows: readonly Row[], reason: string): string[] {
  return rows[0] ? [`Left out ${linesText(rows)} ${reason}: ${rowText(rows[0])}`] : [];
}

export function rowText({ cells }: Row): string {
  return quoted(cells.filter(Boolean).join(" "));
}

function linesText(rows: readonly Row[]): string {
  const more = rows.length > 1 ? ` and ${rows.length - 1} more` : "";
  return `line ${rows[0]?.line}${more}`;
}

export function quoted(text: string): string {
  return `“${text.length > 50 ? `${text.slice(0, 50)}…` : text}”`;
}
