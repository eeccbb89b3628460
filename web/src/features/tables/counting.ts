// Whether a column only numbers its rows. Such a number gives the answer away in a file that is sorted by the
// target, and says nothing of a new row. The values decide. A name only settles what they leave open: 1, 2, 3
// can be ages too.

const NAMES_A_ROW =
  /^(index|idx|#|row( ?(number|names?))?|unnamed: \d+)$|(^|[ _.-])(id|no|nr)\.?$|(customer|user|patient|row)id$|nummer$/i;
const MEASURES = `x t year yr jahr année año anno age alter edad time zeit day tag week woche month monat quarter
  hour stunde minute second epoch step dose dosis temp temperature temperatur celsius fahrenheit depth tiefe distance
  height length width weight size area price speed angle voltage frequency wavelength experience`;
const NAMES_A_MEASURE = new RegExp(`^(${MEASURES.replace(/\s+/g, "|")})s?$`, "i");
const ENDS_IN_A_UNIT = /\S\s*[([][^\d]{1,8}[)\]]$/;
const YEARS = [1700, 2100] as const;

const FEWEST_VALUES = 5;
/** Measurements that should have had this many ties have none about once in a thousand tables. */
const TELLING_TIES = 7;
const NEIGHBOURS = 10;

/** "maybe" is for one that looks so, but that is more likely a real input. */
type Counting = "yes" | "maybe" | "no";

/** `values` are in the file's order, without the empty cells. */
export function countingOf(name: string, values: readonly number[]): Counting {
  if (values.length < FEWEST_VALUES || !values.every((value) => Number.isSafeInteger(value) && value >= 0))
    return "no";
  const sorted = Float64Array.from(values).sort();
  const [least = 0, greatest = 0] = [sorted[0], sorted.at(-1)];
  const gaps = Array.from(sorted.subarray(1), (value, index) => value - (sorted[index] ?? 0));
  const ties = gaps.filter((gap) => gap === 0).length;
  const isInOrder =
    values.every((value, index) => value === sorted[index]) ||
    values.every((value, index) => value === sorted.at(-1 - index));

  if (namesRows(name) && (ties === 0 || areMany(values.length - ties, values.length))) return "yes";
  const isEven = ties === 0 && gaps.every((gap) => gap === gaps[0]) && (isInOrder || gaps[0] === 1);
  const expected = expectedTies(sorted);
  const avoidsTies = expected >= TELLING_TIES && ties <= expected / (isInOrder ? 10 : 20);
  // 4100017, 4100230, 4100245: a long number of which only the end changes, and always in one direction.
  const isSerial = isInOrder && ties === 0 && least >= 10_000 && greatest < 1.1 * least;
  if (!isEven && !avoidsTies && !isSerial) return isInOrder && ties === 0 ? "maybe" : "no";
  const areYears = least >= YEARS[0] && greatest <= YEARS[1];
  return !namesRows(name) && (areYears || namesMeasure(name)) ? "maybe" : "yes";
}

/** Whether identifiers with repeats are those of people or cases, and too many to be categories, as shops would be. */
export function areMany(different: number, rows: number): boolean {
  return different > Math.max(10, rows / 20);
}

export function namesRows(name: string): boolean {
  return NAMES_A_ROW.test(name) || /[a-z]I[dD]$/.test(name);
}

function namesMeasure(name: string): boolean {
  const words = name.split(/\P{L}+|(?<=\p{Ll})(?=\p{Lu})/u);
  return ENDS_IN_A_UNIT.test(name) || words.some((word) => NAMES_A_MEASURE.test(word));
}

/** How many ties there would be among whole numbers that fell as densely as these by chance. */
function expectedTies(sorted: Float64Array): number {
  let ties = 0;
  for (let start = 0; start + 1 < sorted.length; start += NEIGHBOURS) {
    const end = Math.min(start + NEIGHBOURS, sorted.length - 1);
    const gap = ((sorted[end] ?? 0) - (sorted[start] ?? 0)) / (end - start);
    ties += (end - start) * (1 - gap * (1 - Math.exp(-1 / gap)));
  }
  return ties;
}
