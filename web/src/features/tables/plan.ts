// From the user's choices to what will be trained, or to the reason why nothing can be.

import type { DecimalMark } from "../../lib/numbers.ts";
import { type Column, columnOf, countsRows, DATES, type Kind, type Profile } from "./columns.ts";
import type { RowChoices } from "./reading.ts";
import { quoted } from "./table.ts";

export const MIN_ROWS = 10;
/** Of one input column. Its rarer categories all look alike to the model. */
export const MAX_CATEGORIES = 50;
const MAX_CLASSES = 100;
/** Rows times inputs, where each category is an input. The script builds them in Python. */
const MAX_INPUT_NUMBERS = 5_000_000;
const FEW_CLASSES = 10;
const NAMES_A_TARGET = /^(target|label|class|y|outcome|species|survived|diagnosis)$/i;

export type Task = "classification" | "regression";
export type Role = Kind | "unused";

/** Columns go by their index. Whatever is left out here is guessed. */
export interface Choices extends RowChoices {
  target?: number;
  task?: Task;
  roles?: Record<number, Role>;
  /** Columns in which a cell that is no number counts as empty. */
  emptiesStrays?: Record<number, boolean>;
  mark?: DecimalMark;
  /** Whether “no” and “No” are two categories. */
  exactSpelling?: boolean;
}

export interface PlannedColumn extends Column {
  index: number;
  role: Role | "target";
  drawback: string | undefined;
  mayCountRows: boolean;
}

export interface Plan {
  columns: PlannedColumn[];
  target: PlannedColumn;
  inputs: PlannedColumn[];
  task: Task;
  /** The indices of the rows that have a target. */
  rows: number[];
  /** An identifier that several rows have. Those are held out together, or the model would only recognise them. */
  group: PlannedColumn | undefined;
  notes: string[];
  /** Why it cannot be trained, apart from the columns' questions. */
  fault: string | undefined;
}

export function planFor(
  profiles: readonly Profile[],
  fileMark: DecimalMark | undefined,
  choices: Choices,
): Plan {
  const targetIndex = choices.target ?? guessTarget(profiles);
  const columns = profiles.map((profile, index): PlannedColumn => {
    const { drawback, mayCountRows } = profile;
    const asCategories = () => columnOf(profile, { exactSpelling: choices.exactSpelling ?? false });
    const role =
      index === targetIndex ? "target" : (choices.roles?.[index] ?? (drawback ? "unused" : profile.kind));
    const isNumber = role === "number" || (role === "target" && choices.task === "regression");
    const column =
      isNumber || (role !== "category" && profile.kind === "number")
        ? columnOf(profile, {
            mark: choices.mark ?? fileMark,
            emptiesStrays: choices.emptiesStrays?.[index] ?? false,
          })
        : asCategories();
    // The classes 1, 2 and "other" are all classes.
    const hasNamedClass =
      role === "target" && choices.task === "classification" && column.question?.about === "strays";
    return { ...(hasNamedClass ? asCategories() : column), index, role, drawback, mayCountRows };
  });
  const target = columns[targetIndex];
  if (!target) throw new Error("This table has no columns.");
  const inputs = columns.filter(({ role }) => role === "number" || role === "category");
  const rows = target.values.flatMap((value, index) => (value === null ? [] : [index]));
  const task = choices.task ?? guessTask(target, rows.length);
  const plan = {
    columns,
    target,
    inputs,
    task,
    rows,
    group: columns.find((column) => isGroup(column, rows)),
  };
  return { ...plan, notes: notesOn(plan), fault: faultOf(plan) };
}

type Bare = Omit<Plan, "notes" | "fault">;

function isGroup(column: PlannedColumn, rows: readonly number[]): boolean {
  if (column.role !== "unused" || column.question || !countsRows(column)) return false;
  const given = rows.map((row) => column.values[row]).filter((value) => value !== null);
  const different = new Set(given).size;
  return different >= MIN_ROWS && different < given.length;
}

function guessTarget(profiles: readonly Profile[]): number {
  const named = profiles.findLastIndex(({ name }) => NAMES_A_TARGET.test(name));
  const last = profiles.findLastIndex(({ drawback }) => !drawback);
  return named >= 0 ? named : Math.max(last, 0);
}

function guessTask(target: Column, rows: number): Task {
  const areWhole = target.values.every((value) => typeof value !== "number" || Number.isInteger(value));
  const areFew = target.different <= Math.min(FEW_CLASSES, rows / 3);
  const isUnread = target.question?.about === "mark";
  return target.kind === "category" || (areWhole && areFew && !isUnread) ? "classification" : "regression";
}

function faultOf({ target, inputs, task, rows }: Bare): string | undefined {
  const name = quoted(target.name);
  if (inputs.length === 0) return "No column is an input. Make at least one a number or a category.";
  if (target.question) return undefined;
  if (rows.length < MIN_ROWS) {
    return `Training and holding some rows out needs at least ${MIN_ROWS} rows with a value for ${name}, and there ${rows.length === 1 ? "is" : "are"} ${rows.length}.`;
  }
  const classes = target.different;
  if (classes < 2) return `${name} is the same in every row, so there is nothing to predict.`;
  if (task === "classification" && (classes > MAX_CLASSES || classes === rows.length)) {
    return `${name} has ${classes} different values in ${rows.length} rows, which is too many classes. There can be up to ${MAX_CLASSES}, each in several rows.`;
  }
  const widthOf = (column: Column) =>
    column.kind === "number" ? 1 : Math.min(MAX_CATEGORIES, column.different);
  const width = inputs.reduce((sum, column) => sum + widthOf(column), 0);
  if (width * rows.length > MAX_INPUT_NUMBERS) {
    return `${rows.length} rows of ${width} inputs (each category is one) are over the limit of ${MAX_INPUT_NUMBERS.toLocaleString("en")} numbers. Leave some columns out.`;
  }
  return undefined;
}

function notesOn({ columns, target, inputs, rows, group }: Bare): string[] {
  const notes = [...columns.flatMap(countingNote), ...[target, ...inputs].flatMap((column) => column.notes)];
  if (group)
    notes.push(`Rows with the same ${quoted(group.name)} are trained on together, or held out together.`);
  const dates = columns.find(({ drawback }) => drawback === DATES);
  if (dates) {
    notes.push(
      `The held-out rows are drawn from the whole span of ${quoted(dates.name)}, so the score does not tell how well later dates are predicted.`,
    );
  }
  const lacking = target.values.length - rows.length;
  if (lacking > 0) notes.push(`Left out ${rowsText(lacking)} with no value for ${quoted(target.name)}.`);
  if (inputs.some(({ kind, values }) => kind === "number" && values.includes(null))) {
    notes.push("An empty number among the inputs is replaced by the mean of the training rows.");
  }
  for (const input of inputs) {
    if (input.kind === "category" && input.different > MAX_CATEGORIES) {
      notes.push(`Only the ${MAX_CATEGORIES} commonest categories of ${quoted(input.name)} are told apart.`);
    }
    if (!input.question && rows.every((row) => input.values[row] === target.values[row])) {
      notes.push(`${quoted(input.name)} is the same as the target, and gives the answer away.`);
    }
  }
  const used = [target, ...inputs];
  const few = rows.length / 10;
  // A column with nearly no repeats settles it, without comparing whole rows.
  if (used.some(({ question, different }) => question || different >= target.values.length - few))
    return notes;
  const repeats =
    rows.length - new Set(rows.map((row) => used.map(({ values }) => values[row]).join("\0"))).size;
  if (repeats > few) {
    notes.push(
      `${rowsText(repeats)} repeat another. If they are copies, the held-out score will look too good.`,
    );
  }
  return notes;
}

function countingNote(column: PlannedColumn): string[] {
  const name = quoted(column.name);
  if (column.role === "unused")
    return countsRows(column)
      ? [`Left out ${name}, which only numbers the rows. If it is a real input, make it a number.`]
      : [];
  return column.role !== "target" && (countsRows(column) || column.mayCountRows)
    ? [
        `${name} is an input, and its values look like row numbers. If that is all they are, leave it out, or the score may look too good.`,
      ]
    : [];
}

function rowsText(count: number): string {
  return `${count} ${count === 1 ? "row" : "rows"}`;
}
