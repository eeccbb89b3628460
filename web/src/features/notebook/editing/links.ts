// Where a notebook's links and tracebacks lead.

import { computed } from "@preact/signals";
import { isSameAnchor, type Resolve, resolver } from "../../../notebook/addresses.ts";
import { withoutColours } from "../../../notebook/cursor.ts";
import { macrosOf } from "../../../notebook/formulas.ts";
import type { Place } from "../../../notebook/Terminal.tsx";
import { isNotebook } from "../../../projects/paths.ts";
import { fileAt } from "../../../projects/project.ts";
import type { Workspace } from "../../../projects/workspace.ts";
import type { CellModel } from "../model/cell.ts";
import type { NotebookDocument } from "../model/document.ts";
import type { Notebooks } from "../model/notebooks.ts";
import type { Request } from "./looks.ts";
import { headingsIn } from "./sections.ts";

const TARGET = /<[a-z][^<>]{0,200}?\b(?:id|name) *= *["']?([^"'<>]{1,200})/gi;

interface NotebookEditor {
  document: NotebookDocument;
  needs: { workspace: Workspace; notebooks: Notebooks };
  goTo(cell: CellModel | undefined, request: Request): void;
}

export class Links {
  /** What one cell's formulas define, all can use. */
  readonly macros = computed(() => macrosOf(this.markdownCells().map((cell) => cell.source.value)));
  /** Changes when a file comes, goes or changes, but not when a notebook is edited. */
  readonly files = computed(() => {
    const { files = [] } = this.editor.needs.workspace.state.project.value ?? {};
    const now = files.map((file) => (isNotebook(file.path) ? file.path : file));
    if (now.length !== this.known.length || now.some((each, at) => each !== this.known[at])) this.known = now;
    return this.known;
  });
  private known: unknown[] = [];

  constructor(private readonly editor: NotebookEditor) {}

  readonly resolve: Resolve = (path) => {
    const { document, needs } = this.editor;
    return resolver(() => needs.workspace.state.project.value?.files ?? [], document.path.peek())(path);
  };

  readonly onOpen = (path: string): void => this.editor.needs.workspace.state.showFile(path);

  readonly onAnchor = (anchor: string): void => {
    const anchorsIn = (cell: CellModel) => [
      ...headingsIn(cell).map((heading) => heading.anchor),
      ...[...cell.source.peek().matchAll(TARGET)].map(([, name = ""]) => name),
    ];
    const cell = this.markdownCells().find((each) =>
      anchorsIn(each).some((own) => isSameAnchor(own, anchor)),
    );
    this.editor.goTo(cell, { focus: "cell", show: "top", anchor });
  };

  readonly onPlace = (place: Place): void => {
    const { document, needs } = this.editor;
    const { state, tasks } = needs.workspace;
    const line = Math.max(1, place.line);
    if ("path" in place) {
      if (fileAt(state.project.peek(), place.path)) state.showLine({ path: place.path, line, cell: null });
      else tasks.report(new Error(`${place.path} is not one of this project's files.`));
      return;
    }
    const cell = needs.notebooks.cellCounted(document, place.count);
    if (cell) this.editor.goTo(cell, { focus: "text", cursor: { line } });
    else tasks.report(new Error(`The cell that ran as [${place.count}] is no longer in this notebook.`));
  };

  private markdownCells(): CellModel[] {
    return this.editor.document.cells.value.filter((cell) => cell.type.value === "markdown");
  }
}

/** The cell's own line that is nearest to the error in its output, while the cell is as it ran. */
export function failedLineOf(cell: CellModel): number | undefined {
  const error = cell.outputs.value.findLast((output) => output.output_type === "error");
  if (!error || cell.isStale.value) return undefined;
  const frames = withoutColours(error.traceback.join("\n")).matchAll(/Cell In ?\[(\d+)\], line ([1-9]\d*)/g);
  const own = [...frames].findLast(([, count]) => Number(count) === cell.count.value);
  return own && Number(own[2]);
}
