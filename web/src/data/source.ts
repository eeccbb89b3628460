// Holds a table's cells, and answers with the little that the dialog shows of them. For a large table this
// runs in a worker, so questions and answers are plain data.

import type { OnProgress } from "../projects/incoming.ts";
import type { Project } from "../projects/project.ts";
import type { Profile, Value } from "./columns.ts";
import { type Choices, type Plan, type PlannedColumn, planFor, type Task } from "./plan.ts";
import { type Format, type Reading, readTable } from "./reading.ts";
import { projectFor } from "./script.ts";

const SHOWN_CELLS = 2000;
const SHOWN_ROWS = 50;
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
  /** Its first ones. */
  cells: { written: string; value: Value | undefined }[];
}

export interface ShownPlan {
  /** Of the rows that are shown. */
  lines: number[];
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
    const { format, fault, table } = this.read(chosen, (fraction) => onProgress(READING_PART * fraction));
    if (!table) return { format, fault, notes: [], isReady: false };
    const plan = planFor(table.profiles, table.mark, choices);
    const isReady = !plan.fault && ![plan.target, ...plan.inputs].some(({ question }) => question);
    return {
      format,
      fault: plan.fault,
      notes: [...table.notes, ...plan.notes],
      plan: shown(plan, table.profiles),
      isReady,
      project: isReady && path !== undefined ? projectFor(plan, path, this.bytes) : undefined,
    };
  }

  private read(chosen: Format, onProgress: OnProgress): Reading {
    const format = JSON.stringify(chosen);
    if (this.last?.format !== format) {
      this.last = undefined; // two readings of a large table would take much memory
      this.last = { format, reading: readTable(this.bytes, chosen, onProgress) };
    }
    return this.last.reading;
  }
}

function shown({ columns, target, inputs, task, rows }: Plan, profiles: readonly Profile[]): ShownPlan {
  const count = Math.min(SHOWN_ROWS, Math.ceil(SHOWN_CELLS / columns.length));
  return {
    lines: profiles[0]?.lines.slice(0, count) ?? [],
    columns: columns.map((column) => {
      const { index, name, role, kind, question, values } = column;
      const first = profiles[index]?.cells.slice(0, count) ?? [];
      const cells = first.map((written, row) => ({ written, value: values[row] }));
      return { index, name, role, kind, question, about: about(column), cells };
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
