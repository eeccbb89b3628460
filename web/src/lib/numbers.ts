// Reads a cell as a number in both conventions, 1,234.5 and 1.234,5. Its column decides between them.

export type DecimalMark = "." | ",";

/** A reading is undefined where the cell breaks that convention. */
export interface Readings extends Record<DecimalMark, number | undefined> {
  /** A currency's sign, "%", or nothing. */
  unit: string;
}

const MISSING = /^(|na|n\/a|#n\/a|nan|null|\?)$/i;
/** Among text, these could be meant as they stand. */
const MISSING_NUMBER = /^(none|nil|missing|n\.a\.|[-–—]+|\.+)$/i;

const CURRENCY = String.raw`(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF)`;
const PARTS = new RegExp(
  String.raw`^([-+]?)\s?(${CURRENCY}?)\s?([-+]?)([\d.,](?:[\d.,'’\s]*[\d.,])?)(?:[eE]([-+]?\d+))?(-?)\s?(${CURRENCY}|%|)$`,
  "u",
);
/** Most cells, which are read quickly. Three decimals are left out, since they could be thousands. */
const PLAIN = /^-?\d+(\.(\d\d?|\d{4,}))?$/;
const FULL_WIDTH = /[\uff01-\uff5e]/g;
const MAX_NUMBER_CHARS = 60;

// Thousands come in threes, or in India in twos before the last three.
const digits = (mark: string, separator: string) =>
  new RegExp(
    String.raw`^(\d*|[1-9]\d{0,2}(?:[${separator}'’\s]\d{3})+|[1-9]\d?(?:[${separator}]\d\d)+[${separator}]\d{3})(?:[${mark}](\d*))?$`,
  );
const DIGITS = { ".": digits(".", ","), ",": digits(",", ".") };

export function isMissing(cell: string): boolean {
  return MISSING.test(cell);
}

export function isMissingNumber(cell: string): boolean {
  return MISSING.test(cell) || MISSING_NUMBER.test(cell);
}

/** A percentage is a fraction, as in a spreadsheet: 12% is 0.12. Brackets make an amount negative. */
export function readNumber(cell: string): Readings | undefined {
  if (cell.length > MAX_NUMBER_CHARS) return undefined;
  if (PLAIN.test(cell))
    return { ".": Number(cell), ",": cell.includes(".") ? undefined : Number(cell), unit: "" };
  const narrow = cell.replace(FULL_WIDTH, (letter) => letter.normalize("NFKC"));
  const parts = PARTS.exec(narrow.replace(/^\((.*)\)$/, "-$1").replace(/^[−–]/, "-"));
  if (!parts) return undefined;
  const [, early = "", before = "", late = "", body = "", exponent = "0", last = "", after = ""] = parts;
  const sign = early + late + last;
  const unit = before || after;
  if (sign.length > 1 || (before && after) || !/\d/.test(body)) return undefined;

  function read(mark: DecimalMark): number | undefined {
    const [, whole, fraction = ""] = DIGITS[mark].exec(body) ?? [];
    if (whole === undefined) return undefined;
    const power = Number(exponent) - (unit === "%" ? 2 : 0);
    const value = Number(`${sign}0${whole.replace(/\D/g, "")}.${fraction}0e${power}`);
    return Number.isFinite(value) ? value : undefined;
  }
  const readings = { ".": read("."), ",": read(","), unit };
  return (readings["."] ?? readings[","]) === undefined ? undefined : readings;
}
