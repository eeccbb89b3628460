// Finds and replaces in all of a notebook's cells. It reads the document, so a cell need not be drawn to be found.

import { computed, signal } from "@preact/signals";
import { withoutForm } from "../../../editor/form.ts";
import { settled, withoutColours } from "../../../notebook/cursor.ts";
import type { Output } from "../../../protocol/cells.ts";
import type { CellModel } from "../model/cell.ts";
import type { NotebookDocument } from "../model/document.ts";

/** No more are counted or stepped through. Replace all replaces every one. */
export const MAX_MATCHES = 10_000;

export interface Query {
  text: string;
  matchesCase: boolean;
  isWord: boolean;
  isPattern: boolean;
  inOutputs: boolean;
}

export interface Range {
  from: number;
  to: number;
}

export interface Match extends Range {
  cell: CellModel;
  part: "source" | "output";
  /** How many come before it in that part of the cell. */
  nth: number;
}

export class Search {
  /** Each new object asks for the focus. Null while the search is closed. */
  readonly opened = signal<object | null>(null);
  readonly query = signal<Query>({
    text: "",
    matchesCase: false,
    isWord: false,
    isPattern: false,
    inOutputs: false,
  });
  readonly replacement = signal("");
  /** Null if there is nothing to look for, or the pattern is not valid. */
  readonly pattern = computed(() => (this.opened.value ? patternOf(this.query.value) : null));
  readonly matches = computed(() => this.find());
  readonly index = signal(0);
  readonly current = computed(() => this.matches.value[this.index.value] ?? this.matches.value.at(-1));

  constructor(
    private readonly document: NotebookDocument,
    private readonly reveal: (match: Match) => void,
  ) {}

  /** Goes to the first match in or after the cell `from`. */
  ask(changes: Partial<Query>, from: CellModel | undefined): void {
    this.query.value = { ...this.query.value, ...changes };
    const cells = this.document.cells.value;
    const later = new Set(cells.slice(from ? cells.indexOf(from) : 0));
    this.goTo(this.matches.value.findIndex(({ cell }) => later.has(cell)));
  }

  step(by: -1 | 1): void {
    const { length } = this.matches.value;
    if (length > 0) this.goTo((Math.min(this.index.value, length - 1) + by + length) % length);
  }

  replace(): void {
    const [match, pattern, index] = [this.current.value, this.pattern.value, this.index.value];
    if (!match || !pattern) return;
    if (match.part === "output" || isLocked(match.cell)) {
      this.step(1);
      return;
    }
    const { cell, to } = match;
    const source = withoutForm(cell.source.value);
    const replaced = this.withReplaced(source, pattern, [match]);
    this.document.replaceSources(new Map([[cell, replaced]]));
    const end = to + replaced.length - source.length;
    const isWithin = (each: Match) => each.cell === cell && each.part === "source" && each.from < end;
    this.goTo(this.matches.value.findIndex((each, at) => at >= index && !isWithin(each)));
  }

  /** Gives the number of cells that it changed. */
  replaceAll(): number {
    const pattern = this.pattern.value;
    const sources = new Map<CellModel, string>();
    for (const cell of this.document.cells.value) {
      const source = withoutForm(cell.source.value);
      const replaced =
        pattern && !isLocked(cell)
          ? this.withReplaced(source, pattern, rangesIn(source, pattern, Infinity))
          : source;
      if (replaced !== source) sources.set(cell, replaced);
    }
    this.document.replaceSources(sources);
    return sources.size;
  }

  private withReplaced(source: string, pattern: RegExp, ranges: Range[]): string {
    const here = new RegExp(pattern, pattern.flags.replace("g", "y"));
    const text = this.replacement.value;
    let [result, done] = ["", 0];
    for (const { from, to } of ranges) {
      here.lastIndex = from;
      // Only after a pattern does `$1` mean anything.
      const whole = this.query.value.isPattern ? source.replace(here, text) : undefined;
      result += source.slice(done, from) + (whole?.slice(from, whole.length - source.length + to) ?? text);
      done = to;
    }
    return result + source.slice(done);
  }

  private goTo(index: number): void {
    this.index.value = Math.max(index, 0);
    if (this.current.value) this.reveal(this.current.value);
  }

  private find(): Match[] {
    const pattern = this.pattern.value;
    if (!pattern) return [];
    const matches: Match[] = [];
    for (const cell of this.document.cells.value) {
      const output = this.query.value.inOutputs ? cell.outputs.value.map(textOf).join("\n") : "";
      const parts = [
        ["source", withoutForm(cell.source.value)],
        ["output", output],
      ] as const;
      for (const [part, text] of parts) {
        const ranges = rangesIn(text, pattern, MAX_MATCHES - matches.length);
        matches.push(...ranges.map((range, nth) => ({ cell, part, nth, ...range })));
      }
    }
    return matches;
  }
}

/** A teacher's tools mark a cell that must stay as it is. */
export function isLocked(cell: CellModel): boolean {
  return cell.metadata.value.editable === false;
}

export function rangesIn(text: string, pattern: RegExp, most = MAX_MATCHES): Range[] {
  const ranges: Range[] = [];
  for (const { index, 0: found } of text.matchAll(pattern)) {
    if (ranges.length >= most) break;
    if (found) ranges.push({ from: index, to: index + found.length });
  }
  return ranges;
}

function patternOf({ text, matchesCase, isWord, isPattern }: Query): RegExp | null {
  if (!text) return null;
  const source = isPattern ? text : text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  try {
    const whole = isWord ? `(?<![\\p{L}\\p{N}_])(?:${source})(?![\\p{L}\\p{N}_])` : source;
    return new RegExp(whole, matchesCase ? "gmu" : "gimu");
  } catch {
    return null;
  }
}

function textOf(output: Output): string {
  if (output.output_type === "stream") return withoutColours(settled(output.text));
  if (output.output_type === "error") return withoutColours(output.traceback.join("\n"));
  const isPicture = Object.keys(output.data).some((type) => type.startsWith("image/"));
  return isPicture ? "" : String(output.data["text/plain"] ?? "");
}
