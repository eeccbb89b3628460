// The open project's notebooks, and the running of their cells. A notebook stays open, with its undo, until the
// project is left, so its cells go on getting their outputs while another file is shown.

import { untracked } from "@preact/signals";
import { afterMove, isNotebook } from "../../../projects/paths.ts";
import { fileAt } from "../../../projects/project.ts";
import type { CellEvent } from "../../../protocol/cells.ts";
import type { RunEvent } from "../../../run/events.ts";
import type { Runs } from "../../../run/runs.ts";
import type { CellModel } from "./cell.ts";
import type { NotebookDocument } from "./document.ts";
import { type NotebookStore, OpenNotebook } from "./file.ts";

/** A cell that has been sent to run. */
export interface Sent {
  document: NotebookDocument;
  cell: CellModel;
  /** Of each of its runs that has not ended, in order. */
  sources: string[];
}

export class Notebooks {
  private opened: OpenNotebook[] = [];
  private readonly sent = new Map<string, Sent>();
  /** By execution count, in the present Python. */
  private readonly counted = new Map<string, CellModel>();

  constructor(
    private readonly workspace: NotebookStore,
    private readonly runs: Pick<Runs, "subscribe" | "runCell" | "end">,
  ) {
    const { state } = workspace;
    let [project, move] = [state.opened.peek(), state.move];
    state.project.subscribe(() => {
      if (project !== state.opened.peek()) this.closeAll();
      else if (state.move && move !== state.move) {
        for (const { path } of this.opened)
          path.value = afterMove(path.peek(), state.move.from, state.move.to);
      }
      [project, move] = [state.opened.peek(), state.move];
      this.follow();
    });
    runs.subscribe((event) => this.hear(event));
  }

  open(path: string): OpenNotebook {
    let notebook = this.opened.find((each) => each.path.peek() === path);
    if (!notebook) {
      notebook = untracked(() => new OpenNotebook(path, this.workspace));
      this.opened.push(notebook);
    }
    return notebook;
  }

  /** The cell that a run's events call by this key. */
  find(key: string): Sent | undefined {
    return this.sent.get(key);
  }

  /** The cell that a traceback calls `In[count]`, even if it has run again since. */
  cellCounted(document: NotebookDocument, count: number): CellModel | undefined {
    const cells = document.cells.peek();
    const cell = this.counted.get(`${count} ${document.key}`);
    return cell && cells.includes(cell) ? cell : cells.find((each) => each.count.peek() === count);
  }

  /** Queues the code cells among these, in the order given. */
  run(document: NotebookDocument, cells: readonly CellModel[]): void {
    for (const cell of cells) {
      const [index, source] = [document.indexOf(cell), cell.source.peek()];
      if (index < 0 || cell.type.peek() !== "code") continue;
      const sent = this.sent.get(cell.key) ?? { document, cell, sources: [] };
      if (source.trim() === "") {
        const hasRun = cell.count.peek() !== null || cell.outputs.peek().length > 0;
        if (hasRun && sent.sources.length === 0) document.begin(cell, source, null);
        continue;
      }
      this.sent.set(cell.key, sent);
      if (sent.sources.push(source) === 1) cell.state.value = "queued";
      const mayRaise = cell.tags.peek().includes("raises-exception");
      this.runs.runCell({
        ...document.ref,
        source,
        line: 1,
        cell: index + 1,
        key: cell.key,
        mayRaise,
      });
    }
  }

  /** Ends Python, with its variables. The next cell starts a new one. */
  restart(): void {
    this.runs.end();
  }

  restartAndRunAll(document: NotebookDocument): void {
    this.restart();
    this.run(document, document.cells.peek());
  }

  /** What Run does: the notebook that is shown, or else an entry file that is one. Says whether there is such. */
  async runShown(): Promise<boolean> {
    const { state } = this.workspace;
    const path = [state.tabs.peek().activePath, state.project.peek()?.entry].find(
      (each) => each && isNotebook(each),
    );
    if (!path) return false;
    state.showFile(path);
    const notebook = this.open(path);
    await notebook.ready;
    const opening = notebook.opening.peek();
    if ("document" in opening) this.restartAndRunAll(opening.document);
    // Python runs a notebook that is too large to show, and names the fault of a broken one.
    else if (path === state.project.peek()?.entry) return false;
    else
      throw new Error(
        `${path} was not run. ${"fault" in opening ? opening.fault : "It is still being fetched."}`,
      );
    return true;
  }

  private follow(): void {
    for (const notebook of this.opened) notebook.follow();
    const project = this.workspace.state.project.peek();
    const gone = this.opened.filter(({ path }) => !fileAt(project, path.peek()));
    for (const notebook of gone) notebook.close();
    this.opened = this.opened.filter((each) => !gone.includes(each));
  }

  private closeAll(): void {
    for (const notebook of this.opened.splice(0)) notebook.close();
    this.sent.clear();
    this.counted.clear();
  }

  private hear(event: RunEvent): void {
    if (event.type === "begun") {
      this.counted.clear();
      for (const document of new Set([...this.sent.values()].map((each) => each.document)))
        document.forgetDisplays();
    } else if (event.type === "cell") {
      const sent = this.sent.get(event.key);
      if (sent) this.apply(sent, event.event, event.area);
    }
  }

  private apply({ document, cell, sources }: Sent, event: CellEvent, area?: string): void {
    if (event.kind === "began") {
      cell.state.value = "running";
      if (cell.type.peek() === "code") document.begin(cell, sources[0] ?? "", event.count);
      this.counted.set(`${event.count} ${document.key}`, cell);
    } else if (event.kind === "ended") {
      // A cell that was asked for twice may be dropped from the queue while its first run goes on.
      if (event.status === "dropped") sources.pop();
      else sources.shift();
      if (sources.length === 0) cell.state.value = "idle";
      else if (event.status !== "dropped") cell.state.value = "queued";
    } else document.takeOutput(cell, event, area);
  }
}
