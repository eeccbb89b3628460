// What the user is doing in a notebook: which cells are selected, and where the view is. It lasts as the document
// does, so a look at another file loses nothing. Command mode and edit mode are only where the focus lies.

import { batch, computed, signal } from "@preact/signals";
import type { Workspace } from "../../../projects/workspace.ts";
import type { Runs } from "../../../run/runs.ts";
import type { CellStages } from "../live/stages.ts";
import type { CellModel } from "../model/cell.ts";
import type { NotebookDocument } from "../model/document.ts";
import type { Notebooks } from "../model/notebooks.ts";
import { Links } from "./links.ts";
import { FOLDS, type FoldName, isFolded, lookOf, type Request } from "./looks.ts";
import { Search } from "./search.ts";
import { shownCells } from "./sections.ts";

export interface Needs {
  workspace: Workspace;
  runs: Runs;
  notebooks: Notebooks;
  stages: CellStages;
}

export interface CellProps {
  editor: NotebookEditor;
  cell: CellModel;
  /** Its place in the notebook, from 1. */
  number: number;
}

const editors = new WeakMap<NotebookDocument, NotebookEditor>();

export class NotebookEditor {
  /** The cells outside closed sections, each with those that it hides. */
  readonly shown = computed(() => shownCells(this.document.cells.value));
  readonly rows = computed(() => [...this.shown.value.keys()]);
  /** A selection runs from `anchor` to `head`. If another place removes `head`, the cell now at `index` takes over. */
  private readonly range = signal<{ anchor?: CellModel; head?: CellModel; index: number }>({ index: 0 });
  readonly active = computed(() => {
    const [rows, { head, index }] = [this.rows.value, this.range.value];
    if (head && this.shown.value.has(head)) return head;
    return (head && this.headingOver(head)) ?? rows[index] ?? rows.at(-1);
  });
  readonly selected = computed(() => {
    const [rows, active, { anchor }] = [this.rows.value, this.active.value, this.range.value];
    const head = active ? rows.indexOf(active) : 0;
    const other = anchor && this.shown.value.has(anchor) ? rows.indexOf(anchor) : head;
    return rows.slice(Math.min(head, other), Math.max(head, other) + 1);
  });
  /** The first cell in view, and how many pixels of it lie above the view. */
  readonly top = signal<CellModel>();
  topOffset = 0;
  readonly panel = signal<"outline" | "variables" | null>(null);
  readonly hasLineNumbers = signal(false);
  /** For a screen reader: what a key has just done. */
  readonly news = signal("");
  readonly search: Search;
  readonly links = new Links(this);

  private constructor(
    readonly document: NotebookDocument,
    readonly needs: Needs,
  ) {
    this.search = new Search(document, ({ cell, part, from }) => {
      this.fold([cell], part, false);
      this.goTo(cell, { show: "match", cursor: part === "source" ? from : undefined });
    });
  }

  static of(document: NotebookDocument, needs: Needs): NotebookEditor {
    const editor = editors.get(document) ?? new NotebookEditor(document, needs);
    editors.set(document, editor);
    return editor;
  }

  /** The selected cells, with those that closed headings among them hide. */
  get chosen(): CellModel[] {
    return this.selected.value.flatMap((cell) => [cell, ...(this.shown.value.get(cell) ?? [])]);
  }

  /** The chosen cells are those from `start` up to, and without, `end`. */
  get span(): { start: number; end: number } {
    const { chosen } = this;
    const start = chosen[0] ? this.document.indexOf(chosen[0]) : 0;
    return { start, end: start + chosen.length };
  }

  select(head: CellModel, anchor = head): void {
    const now = this.range.peek();
    const index = this.rows.peek().indexOf(head);
    if (now.head !== head || now.anchor !== anchor || now.index !== index)
      this.range.value = { anchor, head, index };
  }

  /** Moves the selection's free end. */
  extend(head: CellModel): void {
    this.goTo(head, { focus: "cell" }, this.range.peek().anchor ?? this.active.peek());
  }

  /** Selects a cell, and brings it into view. */
  goTo(cell: CellModel | undefined, request: Request = { focus: "cell" }, anchor = cell): void {
    if (!cell) return;
    batch(() => {
      this.show(cell, request);
      this.select(cell, anchor);
    });
  }

  show(cell: CellModel, request: Request): void {
    const look = lookOf(cell);
    batch(() => {
      this.openSectionsAround(cell);
      if (request.focus === "text") {
        this.fold([cell], "source", false);
        look.isEditing.value = true;
      }
      for (const other of this.rows.peek()) lookOf(other).request.value = null;
      look.isDrawn.value = true;
      look.request.value = { ...request };
    });
  }

  /** The shown cell before or after the active one. */
  neighbour(by: -1 | 1): CellModel | undefined {
    const [rows, active] = [this.rows.value, this.active.value];
    return active && rows[rows.indexOf(active) + by];
  }

  fold(cells: readonly CellModel[], name: FoldName, isOn: boolean): void {
    for (const cell of cells) {
      if (isFolded(cell, name) !== isOn)
        this.document.setMetadata(cell, FOLDS[name].set(isOn, cell.metadata.peek()));
    }
  }

  /** Runs the code among these cells, and renders the Markdown. */
  run(cells: readonly CellModel[]): void {
    batch(() => {
      for (const cell of cells) lookOf(cell).isEditing.value = false;
      this.needs.notebooks.run(this.document, cells);
    });
  }

  /** Does something that the user asked for. If it cannot be done, a notice says why. */
  attempt(act: (editor: NotebookEditor) => void): void {
    try {
      batch(() => act(this));
    } catch (error) {
      this.needs.workspace.tasks.report(error);
    }
  }

  /** As `attempt`, for a button or a menu. Afterwards the keys reach the cells again. */
  perform(act: (editor: NotebookEditor) => void): void {
    const cell = this.active.peek();
    if (cell) this.show(cell, { focus: "cell", show: "nothing" });
    this.attempt(act);
  }

  private openSectionsAround(cell: CellModel): void {
    const heading = this.headingOver(cell);
    if (!heading) return;
    this.fold([heading], "section", false);
    this.openSectionsAround(cell);
  }

  /** The closed one that hides the cell. */
  private headingOver(cell: CellModel): CellModel | undefined {
    return [...this.shown.peek()].find(([, hidden]) => hidden.includes(cell))?.[0];
  }
}
