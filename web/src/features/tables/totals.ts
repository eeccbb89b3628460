// Finds the rows that sum up other rows: totals and means below or above the table, and subtotals within it.
// Arithmetic decides, so a label can be in any language or be missing. A row goes only where its numbers could
// hardly agree by chance, and one that is in doubt stays, with a note.

import { isMissingNumber } from "../../lib/numbers.ts";

const LABEL =
  /^(grand |sub)?(totals?|sum|average|avg|mean|summe|gesamt|ergebnis|mittelwert|somme|totale|totaal):?$/i;
/** A sum, a mean, a least and a greatest value and so on may follow one another. */
const MOST_FOOT_ROWS = 8;
const FEWEST_TERMS = 3;
/** A number that is this many times its column's largest is out of the ordinary. A doubling series is not. */
const FAR_BEYOND = 2.5;
const MOST_DECIMALS = 8;
const HARDLY_EVER = 1e-5;
const SELDOM = 0.05;

export interface Figures {
  cells: readonly string[];
  /** For a column of numbers: NaN where a cell is none. */
  numbers: readonly number[] | undefined;
}

export interface Totals {
  /** Indices of rows. */
  found: number[];
  doubtful: number[];
}

type Verdict = "total" | "like a total" | "doubtful" | "data";

export function findTotals(columns: readonly Figures[]): Totals {
  const all = Array.from(columns[0]?.cells ?? [], (_, row) => row);
  const subtotals = new Set(findSubtotals(columns, all.length));
  const rows = all.filter((row) => !subtotals.has(row));
  const outer = findOuterTotals(columns, rows);
  // Subtotals leave no row out: after the last there can be only the table's foot.
  const last = [...subtotals].at(-1) ?? 0;
  const rest = rows.filter((row) => row > last && !outer.found.includes(row));
  if (subtotals.size > 1 && rest.length === 0)
    return { ...outer, found: [...subtotals, ...outer.found].sort((a, b) => a - b) };
  return subtotals.size === 0 ? outer : findOuterTotals(columns, all);
}

function findOuterTotals(columns: readonly Figures[], rows: readonly number[]): Totals {
  const doubtful = new Set<number>();
  const found: number[] = [];
  function takeOut(candidates: readonly number[], others: readonly number[]): boolean {
    if (others.length < FEWEST_TERMS) return false;
    const summaries = columns.map((column) => new Summary(column, others));
    const verdicts = candidates.map((row) => verdictOn(row, summaries));
    if (candidates.length === 1 && verdicts[0] === "doubtful") doubtful.add(candidates[0] ?? 0);
    const areTotals = verdicts.includes("total") && verdicts.every((verdict) => verdict.endsWith("total"));
    if (areTotals) found.push(...candidates);
    return areTotals;
  }
  let foot = MOST_FOOT_ROWS;
  while (foot > 0 && !takeOut(rows.slice(-foot), rows.slice(0, -foot))) foot--;
  takeOut(rows.slice(0, 1), rows.slice(1, rows.length - foot));
  return { found: found.sort((a, b) => a - b), doubtful: [...doubtful] };
}

/** One column, in the rows that another row may sum up. */
class Summary {
  readonly count: number = 0;
  readonly sum: number = 0;
  readonly least: number = Number.POSITIVE_INFINITY;
  readonly greatest: number = Number.NEGATIVE_INFINITY;
  readonly spread: number;

  constructor(
    readonly column: Figures,
    private readonly rows: readonly number[],
  ) {
    let squares = 0;
    for (const row of column.numbers ? rows : []) {
      const value = column.numbers?.[row] ?? Number.NaN;
      if (Number.isNaN(value)) continue;
      this.count++;
      this.sum += value;
      this.least = Math.min(this.least, value);
      this.greatest = Math.max(this.greatest, value);
      squares += value * value;
    }
    this.spread = Math.sqrt(Math.max(0, squares - this.sum * this.mean) / (this.count - 1));
  }

  get mean(): number {
    return this.sum / this.count;
  }

  isFarBeyond(value: number): boolean {
    return this.count >= FEWEST_TERMS && Math.abs(value) > FAR_BEYOND * Math.max(-this.least, this.greatest);
  }

  /** A sheet adds up what it holds, and may show each term rounded. */
  isSum(value: number): boolean {
    if (isRounded(value, this.sum)) return true;
    if (!this.isFarBeyond(value)) return false;
    const unit = Math.min(...this.rows.slice(0, 50).map((row) => unitOf(this.column.numbers?.[row] || 0)));
    return Math.abs(value - this.sum) <= Math.min(unit * Math.sqrt(this.count), Math.abs(this.sum) / 100);
  }

  isMean(value: number): boolean {
    return isRounded(value, this.mean);
  }

  /** The other figures that a sheet's foot may hold. A row of data can be any of these too. */
  isOtherFigure(value: number): boolean {
    const { count, least, greatest, spread } = this;
    const figures = [count, least, greatest, spread, spread * Math.sqrt(1 - 1 / count)];
    if (figures.some((figure) => isRounded(value, figure))) return true;
    const side = (sign: number) =>
      this.rows.filter((row) => sign * ((this.column.numbers?.[row] ?? 0) - value) > 0).length;
    return 2 * Math.max(side(1), side(-1)) <= count; // the median
  }

  /** How likely a row of data is to have just this value. */
  chanceOf(value: number): number {
    return Math.min(1, unitOf(value) / (2 * this.spread) || 1);
  }

  /** Whether a cell is empty or a word where the others are not, or is a category that no other row has. */
  isOdd(row: number): boolean {
    const { cells, numbers } = this.column;
    const cell = cells[row] ?? "";
    if (numbers) return Number.isNaN(numbers[row]) && this.count >= 0.98 * this.rows.length;
    if (this.rows.some((other) => cells[other] === cell)) return false;
    const sample = this.rows.slice(0, 200).map((other) => cells[other]);
    return isMissingNumber(cell) || 2 * new Set(sample).size <= sample.length;
  }

  /** Not so the grade “Average”, which other rows have too. */
  isLabel(row: number): boolean {
    const { cells } = this.column;
    return LABEL.test(cells[row] ?? "") && !this.rows.some((other) => cells[other] === cells[row]);
  }
}

function verdictOn(row: number, summaries: readonly Summary[]): Verdict {
  const figures = summaries.flatMap((of) => {
    const value = of.column.numbers?.[row] ?? Number.NaN;
    return Number.isNaN(value) ? [] : [{ of, value }];
  });
  const isLabelled = summaries.some((of) => of.isLabel(row));
  const isOdd = isLabelled || summaries.some((of) => of.isOdd(row));
  if (figures.length === 0) return isLabelled ? "total" : isOdd ? "like a total" : "data";

  const agreeing = figures.filter(({ of, value }) => of.isSum(value) || of.isMean(value));
  const others = figures.length - agreeing.length;
  const beyond = figures.filter(({ of, value }) => of.isFarBeyond(value));
  const sums = beyond.filter(({ of, value }) => of.isSum(value)).length;
  const chance = agreeing.reduce((product, { of, value }) => product * of.chanceOf(value), 1);
  if (sums > (isOdd ? 0 : Math.min(others, 1))) return "total";
  const hasGap = summaries.some((of) => !of.column.cells[row] && of.isOdd(row));
  if (others === 0 && (isLabelled || chance < (hasGap ? SELDOM : HARDLY_EVER))) return "total";
  // A total that was not brought up to date. A firm that is called Total has a full row of usual numbers.
  if (isLabelled && (beyond.length > 0 || hasGap)) return "total";
  const isFigure = ({ of, value }: (typeof figures)[number]) =>
    of.isSum(value) || of.isMean(value) || of.isOtherFigure(value);
  if (isOdd && figures.every(isFigure)) return "like a total";
  return sums > 0 || isLabelled || (isOdd && beyond.length > 0) ? "doubtful" : "data";
}

/** The rows in which most numbers are the sums since the last such row. */
function findSubtotals(columns: readonly Figures[], rows: number): number[] {
  const numeric = columns.flatMap(({ numbers }) => (numbers ? [numbers] : []));
  const sums = new Float64Array(numeric.length);
  const found: number[] = [];
  let terms = 0;
  for (let row = 0; row < rows; row++) {
    let [given, agreeing] = [0, 0];
    for (const [index, numbers] of numeric.entries()) {
      const [value, sum] = [numbers[row], sums[index] ?? 0];
      if (!value) continue;
      given++;
      // Two terms that were rounded can be one unit off their rounded sum.
      const slack = Math.abs(sum) / 1000;
      if (Math.abs(value - sum) <= slack && Math.abs(value - sum) <= terms * unitOf(value)) agreeing++;
    }
    // The subtotal of one row is told from a copy of that row by its label.
    const isCopy = terms === 1 && columns.every(({ cells }) => cells[row] === cells[row - 1]);
    if (agreeing > 0 && 2 * agreeing >= given && !isCopy) {
      found.push(row);
      sums.fill(0);
      terms = 0;
    } else {
      for (const [index, numbers] of numeric.entries())
        sums[index] = (sums[index] ?? 0) + (numbers[row] || 0);
      terms++;
    }
  }
  // In a table of small counts such rows come by chance, but then they look like any other.
  const isFound = new Set(found);
  const standsOut = ({ cells, numbers }: Figures) => {
    if (numbers) return found.every((row) => Number.isNaN(numbers[row])) && !Number.isNaN(numbers[0]);
    const usual = new Set(cells.filter((_, row) => !isFound.has(row)));
    return 2 * usual.size <= rows - found.length && found.every((row) => !usual.has(cells[row] ?? ""));
  };
  const isLarge = (row: number) =>
    numeric.some((numbers) => (numbers[row] ?? 0) / unitOf(numbers[row] || 0) >= 100);
  return found.length > 1 && 2 * found.length < rows && (found.every(isLarge) || columns.some(standsOut))
    ? found
    : [];
}

/** The place of a number's last digit: 0.01 for 3.25. */
function unitOf(value: number): number {
  let decimals = 0;
  while (decimals < MOST_DECIMALS && Number(value.toFixed(decimals)) !== value) decimals++;
  return 10 ** -decimals;
}

function isRounded(value: number, exact: number): boolean {
  return Math.abs(value - exact) <= unitOf(value) / 2 + Math.abs(exact) * 1e-12;
}
