// How one cell is shown. Folds lie in the cell's metadata under JupyterLab's names, and the rest lasts as the cell does.

import { signal } from "@preact/signals";
import { type Json, objectOf } from "../../../notebook/format.ts";
import type { CellModel } from "../model/cell.ts";

/** A place in a cell's text: an offset, or a line, from 1. */
export type Cursor = number | { line: number };

/** Asks a cell to come into view. Each request is a new object, and the cell drops it once it is met. */
export interface Request {
  /** Where the keys go then: to the cell, to its text, or on to where they went before. */
  focus?: "cell" | "text";
  cursor?: Cursor;
  /** What must be seen, if not the cell's start. "top" puts that at the view's top, and "match" shows `cursor`. */
  show?: "top" | "output" | "match" | "nothing";
  /** The name of a link's target within the cell. */
  anchor?: string;
}

export class Look {
  /** Only cells near the view are. Any other is an empty box of the same height. */
  readonly isDrawn = signal(false);
  /** A Markdown cell shows its source. */
  readonly isEditing = signal(false);
  /** Null follows the notebook. */
  readonly hasLineNumbers = signal<boolean | null>(null);
  readonly request = signal<Request | null>(null);
  /** In pixels, when it was last drawn. */
  height: number | undefined;
}

const looks = new WeakMap<CellModel, Look>();

export function lookOf(cell: CellModel): Look {
  const look = looks.get(cell) ?? new Look();
  looks.set(cell, look);
  return look;
}

interface Fold {
  isOn(metadata: Json): boolean;
  /** The fields to set. */
  set(isOn: boolean, metadata: Json): Json;
}

const HEADING = "jp-MarkdownHeadingCollapsed";

function withJupyter({ jupyter }: Json, field: string, isOn: boolean): Json {
  const { [field]: _, ...rest } = objectOf(jupyter);
  const fields = isOn ? { ...rest, [field]: true } : rest;
  return { jupyter: Object.keys(fields).length > 0 ? fields : undefined };
}

export const FOLDS = {
  source: {
    isOn: ({ jupyter }) => objectOf(jupyter).source_hidden === true,
    set: (isOn, metadata) => withJupyter(metadata, "source_hidden", isOn),
  },
  output: {
    isOn: ({ collapsed, jupyter }) => (collapsed ?? objectOf(jupyter).outputs_hidden) === true,
    set: (isOn, metadata) => ({
      collapsed: isOn || undefined,
      ...withJupyter(metadata, "outputs_hidden", isOn),
    }),
  },
  section: {
    isOn: (metadata) => metadata[HEADING] === true,
    set: (isOn) => ({ [HEADING]: isOn || undefined }),
  },
  /** Long text scrolls, unless the reader has asked for the whole of it. */
  height: {
    isOn: ({ scrolled }) => scrolled !== false,
    set: (isOn) => ({ scrolled: isOn && undefined }),
  },
} satisfies Record<string, Fold>;

export type FoldName = keyof typeof FOLDS;

export function isFolded(cell: CellModel, fold: FoldName): boolean {
  return FOLDS[fold].isOn(cell.metadata.value);
}
