// Merges a notebook cell by cell. A merge of its lines could put one cell's output under another, since cells look
// alike. Only what people wrote can clash: of two runs of one cell, the first side's outputs are kept.

import { diffComm } from "node-diff3";
import { linesOf, sourceOf } from "../../protocol/source.ts";
import { isStale, withStaleMark } from "../../protocol/stale.ts";

type Json = Record<string, unknown>;
type Three<Each> = [old: Each, first: Each, second: Each];
type MergeText = (...texts: Three<string>) => string | undefined;
/** In order, by a name that the same cell has in each version. */
type Cells = Map<string, Json>;

/** Gives nothing if they clash, or if one of them is no notebook. */
export function mergeNotebooks(texts: Three<string>, mergeText: MergeText): string | undefined {
  const [old, first, second] = texts.map(notebookIn);
  if (!old || !first || !second || first.nbformat_minor !== second.nbformat_minor) return undefined;
  const olds = named(old.cells, new Map());
  const [firsts, seconds] = [named(first.cells, olds), named(second.cells, olds)];
  const cells: Json[] = [];
  for (const name of orderOf(olds, firsts, seconds)) {
    const [before, a, b] = [olds.get(name), firsts.get(name), seconds.get(name)];
    const only = a ?? b;
    if (a && b) {
      const cell = mergeCell([before ?? {}, a, b], mergeText);
      if (!cell) return undefined;
      cells.push(cell);
    } else if (only && (!before || sourceOf(only) !== sourceOf(before))) cells.push(only); // an edit beats a deletion
  }
  const metadata = mergeFields(old.metadata, first.metadata, second.metadata);
  return `${JSON.stringify({ ...mergeFields(old, first, second), cells, metadata }, null, 1)}\n`;
}

function notebookIn(text: string): (Json & { cells: Json[] }) | undefined {
  try {
    const notebook = JSON.parse(text.replace(/^\ufeff/, ""));
    const cells: Json[] = notebook.cells;
    const ids = cells.flatMap(({ id }) => id ?? []);
    const isSound = cells.every((cell) => typeof cell.cell_type === "string");
    return isSound && new Set(ids).size === ids.length ? notebook : undefined;
  } catch {
    return undefined;
  }
}

/** Before format 4.5 a cell has no id. It is the old cell with its text, or else the old one in whose place it stands. */
function named(cells: readonly Json[], olds: Cells): Cells {
  const oldNames = [...olds.keys()];
  const inherited = diffComm([...olds.values()].map(sourceOf), cells.map(sourceOf)).flatMap((part) => {
    const gone = oldNames.splice(0, (part.common ?? part.buffer1).length);
    const come = part.common ?? part.buffer2;
    return come.map((_, at) => (gone.length === come.length ? gone[at] : undefined));
  });
  const result: Cells = new Map();
  const taken = new Set(inherited);
  cells.forEach((cell, index) => {
    let name = cell.id === undefined ? inherited[index] : JSON.stringify(cell.id);
    for (let count = 0; name === undefined; count++) {
      const byText = `${count} ${sourceOf(cell)}`;
      if (!taken.has(byText)) name = byText;
      taken.add(byText);
    }
    result.set(name, cell);
  });
  return result;
}

/** The order of the side that moved cells, with each of the other side's own after the cell that it follows there. */
function orderOf(olds: Cells, firsts: Cells, seconds: Cells): string[] {
  const shared = (these: Cells, those: Cells) => [...these.keys()].filter((name) => those.has(name));
  const [leading, other] = isEqual(shared(firsts, olds), shared(olds, firsts))
    ? [seconds, firsts]
    : [firsts, seconds];
  const order = [...leading.keys()];
  let at = 0;
  for (const name of other.keys()) {
    if (leading.has(name)) at = order.indexOf(name) + 1;
    else order.splice(at++, 0, name);
  }
  return order;
}

function mergeCell([old, first, second]: Three<Json>, mergeText: MergeText): Json | undefined {
  const source = mergeText(sourceOf(old), sourceOf(first), sourceOf(second));
  if (source === undefined) return undefined;
  const {
    attachments,
    execution_count: _count,
    outputs: _outputs,
    ...fields
  } = mergeFields(old, first, second);
  const metadata = mergeFields(old.metadata, first.metadata, second.metadata);
  const cell = { ...fields, metadata, source: linesOf(source) };
  if (fields.cell_type !== "code")
    return attachments
      ? { attachments: { ...Object(second.attachments), ...Object(first.attachments) }, ...cell }
      : cell;
  const runOf = ({ execution_count, outputs }: Json) => [execution_count, outputs];
  const ran = isEqual(runOf(old), runOf(first)) && !isEqual(runOf(old), runOf(second)) ? second : first;
  const { execution_count = null, outputs = [] } = ran;
  const stale = Object(outputs).length > 0 && (isStale(ran) || sourceOf(ran) !== source);
  return { ...cell, execution_count, metadata: withStaleMark(metadata, stale, execution_count), outputs };
}

/** Each field from the side that changed it, and from the first if both did. */
function mergeFields(...versions: Three<unknown>): Json {
  const [old, first, second]: Json[] = versions.map(Object);
  const fields = Object.keys({ ...first, ...second }).map((name) => [
    name,
    isEqual(old?.[name], first?.[name]) ? second?.[name] : first?.[name],
  ]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

function isEqual(a: unknown, b: unknown): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}
