// Reads and writes .ipynb files. Whatever is not understood here is carried along as it is.

import type { Output } from "../protocol/cells.ts";
import type { HeldContent } from "../protocol/sandbox.ts";
import { linesOf } from "../protocol/source.ts";

export const MAX_CELLS = 1000;

const BOM = "\ufeff";
const EMPTY = `${JSON.stringify(
  {
    cells: [],
    metadata: {
      kernelspec: { display_name: "Python 3", language: "python", name: "python3" },
      language_info: { name: "python" },
    },
    nbformat: 4,
    nbformat_minor: 5,
  },
  null,
  1,
)}\n`;

export type Json = Record<string, unknown>;
/** By name, and then by media type, in base64. */
export type Attachments = Record<string, Record<string, string>>;

export interface NotebookCell extends Json {
  cell_type: string;
  source?: string | string[];
}

export interface Notebook extends Json {
  cells: readonly NotebookCell[];
}

export interface NotebookFile {
  notebook: Notebook;
  /** The same, for writing: each number keeps its spelling. It is slow to make, and so made on demand. */
  spelled(): Notebook;
  /** Lays a notebook out as this file was. */
  write(notebook: Notebook): string;
}

/** Throws an error that says what is wrong with the file. An empty file is a new notebook. */
export function readNotebook(content: HeldContent): NotebookFile {
  const whole = typeof content === "string" ? content : decode(content);
  const opening = whole.startsWith(BOM) ? BOM : "";
  const text = /\S/.test(whole) ? whole.slice(opening.length) : EMPTY;
  const notebook = checked(parse(text));
  const [, lineEnd = "\n", indent = ""] = /^\s*\{(\r\n?|\n)([ \t]*)/.exec(text) ?? [];
  const ending = /[\r\n]/.test(text.slice(-1)) ? "\n" : "";
  let spelled: Notebook | undefined;
  return {
    notebook,
    spelled: () => (spelled ??= JSON.parse(text, keepSpelling) as Notebook),
    write(changed) {
      const written = JSON.stringify(changed, null, indent) + ending;
      return opening + (lineEnd === "\n" ? written : written.replaceAll("\n", lineEnd));
    },
  };
}

export function countOf({ execution_count }: NotebookCell): number | null {
  return Number.isSafeInteger(execution_count) ? (execution_count as number) : null;
}

export function tagsOf({ tags }: Json): string[] {
  return Array.isArray(tags) ? tags.filter((tag) => typeof tag === "string") : [];
}

export function attachmentsOf({ attachments }: NotebookCell): Attachments {
  return mapValues(objectOf(attachments), (bundle) => readBundle(bundle) as Record<string, string>);
}

/** Each text as one string. An output of no known kind is left out here, though the file keeps it. */
export function outputsOf({ outputs }: NotebookCell): Output[] {
  return (Array.isArray(outputs) ? outputs : []).flatMap((given): Output[] => {
    const output = objectOf(given);
    const text = (value: unknown) => (isLines(value) ? (joined(value) as string) : "");
    switch (output.output_type) {
      case "stream":
        return [
          {
            output_type: "stream",
            name: output.name === "stderr" ? "stderr" : "stdout",
            text: text(output.text),
          },
        ];
      case "error": {
        const traceback = Array.isArray(output.traceback) ? output.traceback.map(text) : [];
        return [{ output_type: "error", ename: text(output.ename), evalue: text(output.evalue), traceback }];
      }
      case "display_data":
      case "execute_result":
        return [{ ...output, data: readBundle(output.data), metadata: objectOf(output.metadata) } as Output];
      default:
        return [];
    }
  });
}

/** As Jupyter writes it: keys in order, and text in lines, so that versions compare well. */
export function savedForm(output: Output): Json {
  if (output.output_type === "stream") return sorted({ ...output, text: linesOf(output.text) });
  if (output.output_type === "error") return sorted(output);
  const data = mapValues(output.data, (value, type) =>
    typeof value === "string" && /^(text\/|image\/svg\+xml$|application\/javascript$)/.test(type)
      ? linesOf(value)
      : value,
  );
  return sorted({ ...output, data: sorted(data) });
}

export function sorted<Fields extends object>(fields: Fields): Json {
  return Object.fromEntries(Object.entries(fields).sort(([a], [b]) => (a < b ? -1 : 1)));
}

export function objectOf(value: unknown): Json {
  return typeof value === "object" && value !== null && !Array.isArray(value) ? (value as Json) : {};
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    if (/^\s*<(!doctype|html)/i.test(text))
      throw new Error("It is a web page. Download the raw file, and not the page that shows it.");
    if (/^<{7} /m.test(text))
      throw new Error("It has the marks of a merge conflict in Git, such as <<<<<<<.");
    throw new Error(`It is not JSON: ${(error as Error).message}.`);
  }
}

function checked(given: unknown): Notebook {
  const { cells, worksheets, nbformat } = objectOf(given);
  if (worksheets) throw new Error("It has a format from before 2015. Save it again with Jupyter.");
  if (Number(nbformat) > 4)
    throw new Error(`It has format ${Number(nbformat)}, and Torchyard knows format 4.`);
  if (!Array.isArray(cells)) throw new Error("It has no cells.");
  if (cells.length > MAX_CELLS)
    throw new Error(`It has more than ${MAX_CELLS} cells. As the entry file, it can still be run.`);
  const damaged = cells.findIndex(
    (cell) => typeof cell?.cell_type !== "string" || !isLines(cell.source ?? ""),
  );
  if (damaged >= 0)
    throw new Error(`Cell ${damaged + 1} is damaged: it lacks a type, or its source is not text.`);
  return given as Notebook;
}

function decode(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new Error("It is not UTF-8 text. Save it again with Jupyter.");
  }
}

/** JavaScript would write 1.0 as 1, and round a long integer. */
function keepSpelling(_key: string, value: unknown, context?: { source?: string }): unknown {
  const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };
  const source = context?.source;
  return typeof value === "number" && source && source !== String(value) && rawJSON ? rawJSON(source) : value;
}

function readBundle(bundle: unknown): Json {
  return mapValues(objectOf(bundle), (value, type) => (/[/+]json$/.test(type) ? value : joined(value)));
}

function mapValues<Value>(
  fields: Json,
  change: (value: unknown, key: string) => Value,
): Record<string, Value> {
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, change(value, key)]));
}

function isLines(value: unknown): value is string | string[] {
  return (
    typeof value === "string" || (Array.isArray(value) && value.every((line) => typeof line === "string"))
  );
}

function joined(value: unknown): unknown {
  return Array.isArray(value) && isLines(value) ? value.join("") : (value ?? "");
}
