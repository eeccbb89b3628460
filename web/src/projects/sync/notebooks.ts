// Merges a notebook. What people wrote is merged as any text is. What runs made can be made again, so two runs of one
// cell are no clash: its outputs come from a side that has changed them.

import { isStale, withStaleMark } from "../../protocol/stale.ts";

type Json = Record<string, unknown>;
type Cell = Json & { metadata?: Json };
type Notebook = Json & { cells: Cell[] };
type Three<Each> = [old: Each, first: Each, second: Each];

/** Gives nothing if they clash, or if one of them is no notebook. */
export function mergeNotebooks(
  texts: Three<string>,
  mergeText: (...texts: Three<string>) => string | undefined,
): string | undefined {
  const whole = mergeText(...texts);
  if (notebookIn(whole)) return whole;
  const notebooks = texts.map(notebookIn);
  if (!notebooks.every((each) => each !== undefined)) return undefined;
  const merged = notebookIn(mergeText(...(notebooks.map(writtenPart) as Three<string>)));
  if (!merged) return undefined;
  const [old, first, second] = notebooks.map(({ cells }) => new Map(named(cells)));
  const cells = named(merged.cells).map(([name, cell]) => {
    const [before, mine, theirs] = [old, first, second].map((cells) => cells?.get(name));
    const ran = !mine || (theirs && runOf(mine) === runOf(before)) ? theirs : mine;
    return cell.cell_type === "code" ? withRun(cell, ran?.cell_type === "code" ? ran : undefined) : cell;
  });
  return `${JSON.stringify({ ...merged, cells }, null, 1)}\n`;
}

function notebookIn(text: string | undefined): Notebook | undefined {
  try {
    const notebook: Notebook = JSON.parse(text?.replace(/^\ufeff/, "") ?? "");
    const ids = notebook.cells.flatMap(({ id }) => id ?? []);
    const isSound = notebook.cells.every((cell) => typeof cell.cell_type === "string");
    return isSound && new Set(ids).size === ids.length ? notebook : undefined;
  } catch {
    return undefined;
  }
}

function writtenPart(notebook: Notebook): string {
  const cells = notebook.cells.map((cell) => (cell.cell_type === "code" ? withRun(cell, undefined) : cell));
  return JSON.stringify({ ...notebook, cells }, null, 1);
}

/** Before format 4.5 a cell has no id, and is known by its text and by how many like it came before. */
function named(cells: readonly Cell[]): [string, Cell][] {
  const counts = new Map<string, number>();
  return cells.map((cell) => {
    const name = JSON.stringify(cell.id ?? cell.source);
    counts.set(name, (counts.get(name) ?? 0) + 1);
    return [`${counts.get(name)} ${name}`, cell];
  });
}

function runOf(cell: Cell | undefined): string {
  return JSON.stringify([cell?.execution_count, cell?.outputs]);
}

function withRun(cell: Cell, ran: Cell | undefined): Cell {
  const { execution_count = null, outputs = [] } = ran ?? {};
  const isEdited = ran && (isStale(ran) || JSON.stringify(ran.source) !== JSON.stringify(cell.source));
  const stale = Boolean(isEdited) && Array.isArray(outputs) && outputs.length > 0;
  return {
    ...cell,
    execution_count,
    metadata: withStaleMark(cell.metadata, stale, execution_count),
    outputs,
  };
}
