// Holds a table's cells, and answers with the little that the dialog shows of them. For a large table this
// runs in a worker, so questions and answers are plain data.

import type { OnProgress } from "../../projects/incoming.ts";
import type { Project } from "../../projects/project.ts";
import type { Value } from "./columns.ts";
import { type Choices, type Plan, type PlannedColumn, planFor, type Task } from "./plan.ts";
import { type Format, type Reading, type ReadTable, type RowChoices, readTable } from "./reading.ts";
import { projectFor } from "./script.ts";

const SHOWN_CELLS = 2000;
const SHOWN_ROWS = 50;
const SHOWN_LAST_ROWS = 5;
/** Of the whole wait. Planning takes the rest. */
const READING_PART = 0.8;

export interface Request {
  format: Format;
  choices: Choices;
  /** Given once the project is wanted too: the name of the table's file. */
  path?: string;
}

export interface ShownColumn extends Pick<PlannedColumn, "index" | "name" | "role" | "kind" | "question"> {
  /** A line about all its values. */
  about: string;
}

export interface ShownRow {
  line: number;
  /** Where it is shown: among the first rows, the last ones, or those that were taken for totals. */
  part: "first" | "last" | "totals";
  isUsed: boolean;
  cells: { written: string; value: Value | undefined }[];
}

export interface ShownPlan {
  rows: ShownRow[];
  columns: ShownColumn[];
  target: number;
  task: Task;
  counts: { rows: number; inputs: number; classes: number };
}

export interface Preview {
  format: Format;
  fault?: string;
  notes: string[];
  plan?: ShownPlan;
  /** Whether a script can be written. */
  isReady: boolean;
  project?: Project;
}

export class Source {
  private last: { format: string; reading: Reading } | undefined;

  constructor(private readonly bytes: Uint8Array<ArrayBuffer>) {}

  answer({ format: chosen, choices, path }: Request, onProgress: OnProgress): Preview {
    const { format, fault, table } = this.read(chosen, choices, (fraction) =>
      onProgress(READING_PART * fraction),
    );
    if (!table) return { format, fault, notes: [], isReady: false };
    const plan = planFor(table.profiles, table.mark, choices);
    const isReady = !plan.fault && ![plan.target, ...plan.inputs].some(({ question }) => question);
    return {
      format,
      fault: plan.fault,
      notes: [...table.notes, ...plan.notes],
      plan: shown(plan, table),
      isReady,
      project: isReady && path !== undefined ? projectFor(plan, path, this.bytes) : undefined,
    };
  }

  private read(chosen: Format, { leftOut, kept }: RowChoices, onProgress: OnProgress): Reading {
    const format = JSON.stringify([chosen, leftOut, kept]);
    if (this.last?.format !== format) {
      this.last = undefined; // two readings of a large table would take much memory
      this.last = { format, reading: readTable(this.bytes, chosen, { leftOut, kept }, onProgress) };
    }
    return this.last.reading;
  }
}

function shown({ columns, target, inputs, task, rows }: Plan, table: ReadTable): ShownPlan {
  const count = Math.min(SHOWN_ROWS, Math.ceil(SHOWN_CELLS / columns.length));
  const totals = new Set(table.totals);
  const data = table.rows.filter(({ line }) => !totals.has(line));
  const parts = [
    ["first", data.slice(0, count)],
    ["last", data.slice(count).slice(-SHOWN_LAST_ROWS)],
    ["totals", table.rows.filter(({ line }) => totals.has(line)).slice(-count)],
  ] as const;
  return {
    rows: parts.flatMap(([part, some]) =>
      some.map(({ line, cells }) => {
        const row = table.profiles[0]?.lines.indexOf(line) ?? -1;
        const read = cells.map((written, index) => ({ written, value: columns[index]?.values[row] }));
        return { line, part, isUsed: row >= 0, cells: read };
      }),
    ),
    columns: columns.map((column) => {
      const { index, name, role, kind, question } = column;
      return { index, name, role, kind, question, about: about(column) };
    }),
    target: target.index,
    task,
    counts: { rows: rows.length, inputs: inputs.length, classes: target.different },
  };
}

function about(column: PlannedColumn): string {
  const { role, drawback, kind, values, question } = column;
  if (role === "unused" && drawback) return drawback;
  if (question) return "needs an answer";
  const given = values.filter((value) => value !== null);
  const empty = given.length < values.length ? `, ${values.length - given.length} empty` : "";
  if (kind === "category" || given.length === 0) return `${column.different} different${empty}`;
  const numbers = given as number[];
  return `${numbers.reduce((a, b) => Math.min(a, b))} to ${numbers.reduce((a, b) => Math.max(a, b))}${empty}`;
}
