// What the kernel says of a notebook's cells, and its answers about its variables. The outputs are nbformat 4's, with
// each text as one string. They come from the user's code, so their HTML is not to be trusted.

import * as v from "valibot";
import { CELL_LIMITS } from "./limits.ts";
import { clipped, flag, list, type Of, text } from "./schema.ts";

const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
const name = text(CELL_LIMITS.nameChars);

function isShallow(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return levels > 0 && Object.values(value).every((inner) => isShallow(inner, levels - 1));
}

const Fields = v.custom<Record<string, unknown>>(
  (value) => typeof value === "object" && value !== null && !Array.isArray(value),
  "output",
);

/** By media type. A JSON type holds any JSON, and every other holds text, or bytes in base64. */
const Bundle = v.pipe(
  Fields,
  v.check(
    (data) =>
      Object.entries(data).every(
        ([type, value]) => typeof value === "string" || /^application\/(.*\+)?json$/.test(type),
      ),
    "output",
  ),
);

const Output = v.variant(
  "output_type",
  [
    v.object({ output_type: v.literal("stream"), name: v.picklist(["stdout", "stderr"]), text: v.string() }),
    v.object({ output_type: v.literal("display_data"), data: Bundle, metadata: Fields }),
    v.object({
      output_type: v.literal("execute_result"),
      execution_count: v.nullable(count),
      data: Bundle,
      metadata: Fields,
    }),
    v.object({
      output_type: v.literal("error"),
      ename: v.string(),
      evalue: v.string(),
      traceback: list(v.string(), CELL_LIMITS.tracebackParts),
    }),
  ],
  "output",
);

const KernelEvent = v.variant(
  "kind",
  [
    v.object({ kind: v.literal("output"), output: Output, displayId: v.optional(name) }),
    // It is for every output that has this id, in any cell.
    v.object({ kind: v.literal("update"), displayId: name, data: Bundle, metadata: Fields }),
    // With `wait`, the outputs stay until the next one comes.
    v.object({ kind: v.literal("clear"), wait: flag }),
    v.object({ kind: v.literal("began"), count }),
  ],
  "kind",
);

/** Events of the cell that has the focus. They cross as JSON, so that their size is known and they hold nothing else. */
export const CellEvents = v.object({
  type: v.literal("cellEvents"),
  events: v.pipe(
    text(CELL_LIMITS.batchChars),
    v.parseJson(undefined, "output"),
    v.check((events) => isShallow(events, CELL_LIMITS.depth), "output"),
    list(KernelEvent, CELL_LIMITS.batchEvents),
  ),
});

/** Outputs and stage messages are this cell's from now on. Null is the console. After a space, the key may
 * name an area of the cell's outputs. */
export const Focus = v.object({ type: v.literal("focus"), key: v.nullable(name) });

const brief = clipped(CELL_LIMITS.nameChars);

/** `start` and `end` count UTF-16 units of the source. A `kind` is one of CodeMirror's, such as "function". */
const Completions = v.object({
  start: count,
  end: count,
  items: list(v.object({ text: brief, kind: brief, detail: v.optional(brief) }), CELL_LIMITS.completions),
});

const Variable = v.object({
  name: brief,
  type: brief,
  shape: v.optional(list(count, CELL_LIMITS.dimensions)),
  dtype: v.optional(brief),
  device: v.optional(brief),
  /** A few words, or nothing where the value lies on the engine. */
  value: brief,
});

export const Answer = v.object({
  type: v.literal("answer"),
  id: count,
  completions: v.optional(Completions),
  documentation: v.nullish(clipped(CELL_LIMITS.documentationChars)),
  variables: v.optional(list(Variable, CELL_LIMITS.variables)),
});

/** A notebook, as its cells name it when they run. */
export interface NotebookRef {
  path: string;
  notebook: string;
}

/** `path` names the notebook that it is about. Without it, that is the last one to have run a cell. */
export type Question = Partial<NotebookRef> &
  ({ kind: "complete" | "inspect"; source: string; cursor: number } | { kind: "variables" });

export type Output = Of<typeof Output>;
export type KernelEvent = Of<typeof KernelEvent>;
export type CellStatus = "ok" | "error" | "stopped" | "dropped";
export type CellEvent = KernelEvent | { kind: "ended"; status: CellStatus };
export type Completions = Of<typeof Completions>;
export type Variable = Of<typeof Variable>;
export type Answer = Of<typeof Answer>;
