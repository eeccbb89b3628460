// An open notebook: its cells, each way to change them, and the undo of those changes.
//
// A change is made of steps, and taking a step gives the step that reverses it. That one is made from the state at
// the time, so an undo and a redo lose nothing that was typed in between. Typing itself is the cell's editor's to undo.

import { batch, computed, type Signal, signal } from "@preact/signals";
import { diffComm } from "node-diff3";
import { randomId } from "../../../lib/ids.ts";
import { type Json, MAX_CELLS, type NotebookCell, type NotebookFile } from "../../../notebook/format.ts";
import type { CellEvent, NotebookRef, Output } from "../../../protocol/cells.ts";
import { sourceOf } from "../../../protocol/source.ts";
import { CellModel, type CellType } from "./cell.ts";
import { hasRoomFor, OutputAreas } from "./outputs.ts";

/** Gives its reverse, and the cell that it concerns. */
type Step = () => [Step, CellModel];

/** What a run made can be saved a little later than what the user did. */
export type Cause = "edit" | "output";

export class NotebookDocument {
  /** Stays when the file is renamed. */
  readonly key = randomId();
  readonly cells = signal<readonly CellModel[]>([]);
  private readonly undos = signal<readonly Step[][]>([]);
  private readonly redos = signal<readonly Step[][]>([]);
  readonly canUndo = computed(() => this.undos.value.length > 0);
  readonly canRedo = computed(() => this.redos.value.length > 0);
  private readonly areas = new OutputAreas(() => this.cells.peek());
  private file!: NotebookFile;

  /** `path` follows the file when it is renamed. */
  constructor(
    readonly path: Signal<string>,
    file: NotebookFile,
    private readonly onChange: (cause: Cause) => void,
  ) {
    this.load(file);
  }

  /** Becomes what the file now holds. A cell stays itself by its id, or else by its text or its place. */
  load(file: NotebookFile): void {
    const { cells } = file.notebook;
    const olds = [...this.cells.peek()];
    const byId = new Map(olds.map((cell) => [cell.id, cell]));
    const parts = diffComm(
      olds.map(({ id, source }) => String(id ?? source.peek())),
      olds.length > 0 ? cells.map((cell) => String(cell.id ?? sourceOf(cell))) : [],
    );
    const inPlace = parts.flatMap((part) => {
      const gone = olds.splice(0, (part.common ?? part.buffer1).length);
      return (part.common ?? part.buffer2).map((_, at) => gone[at]);
    });
    const taken = new Set<CellModel>();
    this.file = file;
    batch(() => {
      this.cells.value = cells.map((cell, index) => {
        const spelled = () => file.spelled().cells[index] as NotebookCell;
        const old = cell.id === undefined ? inPlace[index] : byId.get(cell.id);
        if (!old || taken.has(old)) return new CellModel(cell, spelled);
        taken.add(old);
        old.load(cell, spelled);
        return old;
      });
    });
  }

  /** How Python knows it. */
  get ref(): NotebookRef {
    return { path: this.path.peek(), notebook: this.key };
  }

  /** The whole file. */
  text(): string {
    return this.file.write({ ...this.file.spelled(), cells: this.cells.peek().map((cell) => cell.saved()) });
  }

  indexOf(cell: CellModel): number {
    return this.cells.peek().indexOf(cell);
  }

  /** For typing, which the cell's editor can undo itself. */
  setSource(cell: CellModel, source: string): void {
    if (source === cell.source.peek()) return;
    cell.source.value = source;
    this.onChange("edit");
  }

  /** Changes the text of several cells, as one change that `undo` takes back. */
  replaceSources(sources: ReadonlyMap<CellModel, string>): void {
    this.perform([...sources].map(([cell, source]) => setting(cell, cell.source, source)));
  }

  /** Throws if the notebook has no room for another cell, as do `paste` and `split`. */
  insert(index: number, type: CellType, source = ""): CellModel {
    const cell = this.adopt(CellModel.blank(type, source));
    this.checkRoom(1);
    this.perform([this.inserting(cell, index)]);
    return cell;
  }

  /** What `paste` takes, in this or another notebook. */
  copy(cells: readonly CellModel[]): NotebookCell[] {
    return JSON.parse(JSON.stringify(this.inOrder(cells).map((cell) => cell.saved())));
  }

  paste(index: number, copies: readonly NotebookCell[]): CellModel[] {
    this.checkRoom(copies.length);
    const cells = copies.map((copy) => this.adopt(new CellModel(copy)));
    this.perform(cells.map((cell, at) => this.inserting(cell, index + at)));
    return cells;
  }

  remove(cells: readonly CellModel[]): void {
    this.perform(this.inOrder(cells).map((cell) => this.removing(cell)));
  }

  /** The first of the cells gets the index `to`, and the others follow it. */
  move(cells: readonly CellModel[], to: number): void {
    const moved = this.inOrder(cells);
    const start = Math.max(0, Math.min(to, this.cells.peek().length - moved.length));
    if (moved.every((cell, at) => this.indexOf(cell) === start + at)) return;
    this.perform([
      ...moved.map((cell) => this.removing(cell)),
      ...moved.map((cell, at) => this.inserting(cell, start + at)),
    ]);
  }

  setType(cells: readonly CellModel[], type: CellType): void {
    const changed = cells.filter((cell) => cell.type.peek() !== type);
    this.perform(changed.flatMap((cell) => [setting(cell, cell.type, type), ...emptying(cell)]));
  }

  /** Sets those fields, and removes any that is undefined. `undo` passes over it. */
  setMetadata(cell: CellModel, fields: Json): void {
    const all = Object.entries({ ...cell.metadata.peek(), ...fields });
    cell.metadata.value = Object.fromEntries(all.filter(([, value]) => value !== undefined));
    this.onChange("edit");
  }

  /** Gives the name under which a Markdown cell can show it, as `attachment:NAME`. Throws if there is no room. */
  attach(cell: CellModel, name: string, type: string, base64: string): string {
    if (!hasRoomFor(base64.length, this.cells.peek())) {
      throw new Error(
        `This notebook's pictures and outputs have reached 40 MB. Add ${name} to the project's files, and link to it there.`,
      );
    }
    const attachments = cell.attachments.peek();
    const plain = name.replace(/[^\w.-]+/g, "-");
    const free = Object.hasOwn(attachments, plain) ? `${randomId().slice(0, 8)}-${plain}` : plain;
    cell.attachments.value = { ...attachments, [free]: { [type]: base64 } };
    this.onChange("edit");
    return free;
  }

  /** As in Jupyter, the cell keeps what follows `at`, and its outputs. Gives the new cell above it. */
  split(cell: CellModel, at: number): CellModel {
    this.checkRoom(1);
    const source = cell.source.peek();
    const above = this.adopt(CellModel.blank(cell.type.peek(), source.slice(0, at).replace(/\n+$/, "")));
    if (hasAttachments(cell)) above.attachments.value = cell.attachments.peek();
    this.perform([
      this.inserting(above, this.indexOf(cell)),
      setting(cell, cell.source, source.slice(at).replace(/^\n+/, "")),
    ]);
    return above;
  }

  /** Joins the cells into the first of them, and gives that. */
  merge(cells: readonly CellModel[]): CellModel | undefined {
    const all = this.inOrder(cells);
    const [first, ...rest] = all;
    if (!first || rest.length === 0) return first;
    const attachments = Object.assign({}, ...all.map((cell) => cell.attachments.peek()));
    this.perform([
      setting(first, first.source, all.map((cell) => cell.source.peek()).join("\n\n")),
      ...(rest.some(hasAttachments) ? [setting(first, first.attachments, attachments)] : []),
      ...emptying(first),
      ...rest.map((cell) => this.removing(cell)),
    ]);
    return first;
  }

  clearOutputs(cells = this.cells.peek()): void {
    this.perform(cells.flatMap(emptying));
  }

  /** Takes back the last change to the cells, however long ago. Gives the cells that it changed or brought back. */
  undo(): CellModel[] {
    return this.replay(this.undos, this.redos);
  }

  redo(): CellModel[] {
    return this.replay(this.redos, this.undos);
  }

  /** A run of `source` has begun. */
  begin(cell: CellModel, source: string, count: number | null): void {
    batch(() => {
      this.areas.reset(cell);
      cell.ranSource.value = source;
      cell.count.value = count;
    });
    this.onChange("output");
  }

  takeOutput(
    cell: CellModel,
    event: Extract<CellEvent, { kind: "output" | "update" | "clear" }>,
    area?: string,
  ): void {
    if (cell.type.peek() !== "code") return;
    batch(() => this.areas.take(cell, event, area));
    this.onChange("output");
  }

  /** Takes the place of the cell's stage, or else comes last. With no output, the stage goes. */
  putStage(cell: CellModel, output: Extract<Output, { data: unknown }> | undefined): void {
    if (cell.type.peek() !== "code") return;
    batch(() => this.areas.putStage(cell, output));
    this.onChange("output");
  }

  forgetDisplays(): void {
    this.areas.forgetDisplays();
  }

  private perform(steps: Step[]): void {
    if (steps.length === 0) return;
    batch(() => {
      this.undos.value = [...this.undos.peek(), steps.map((step) => step()[0]).reverse()];
      this.redos.value = [];
    });
    this.onChange("edit");
  }

  private replay(from: Signal<readonly Step[][]>, to: Signal<readonly Step[][]>): CellModel[] {
    const steps = from.peek().at(-1);
    if (!steps) return [];
    const cells = batch(() => {
      const taken = steps.map((step) => step());
      from.value = from.peek().slice(0, -1);
      to.value = [...to.peek(), taken.map(([reverse]) => reverse).reverse()];
      return taken.map(([, cell]) => cell);
    });
    this.onChange("edit");
    return this.inOrder(cells);
  }

  // Another place may have removed the cell, or brought one with its id, since the step was made.
  private inserting(cell: CellModel, index: number): Step {
    return () => {
      const cells = this.cells.peek();
      if (!cells.includes(cell)) {
        if (cell.id !== undefined && cells.some(({ id }) => id === cell.id)) this.adopt(cell);
        this.cells.value = cells.toSpliced(index, 0, cell);
      }
      return [this.removing(cell), cell];
    };
  }

  private removing(cell: CellModel): Step {
    return () => {
      const index = this.indexOf(cell);
      if (index < 0) return [this.removing(cell), cell];
      this.cells.value = this.cells.peek().toSpliced(index, 1);
      return [this.inserting(cell, index), cell];
    };
  }

  /** Cells have ids from format 4.5 on, and must not before. */
  private adopt(cell: CellModel): CellModel {
    cell.id = Number(this.file.notebook.nbformat_minor) >= 5 ? randomId().slice(0, 8) : undefined;
    return cell;
  }

  private inOrder(cells: readonly CellModel[]): CellModel[] {
    const wanted = new Set(cells);
    return this.cells.peek().filter((cell) => wanted.has(cell));
  }

  private checkRoom(more: number): void {
    if (this.cells.peek().length + more > MAX_CELLS)
      throw new Error(`A notebook holds up to ${MAX_CELLS} cells.`);
  }
}

function setting<Value>(cell: CellModel, field: Signal<Value>, value: Value): Step {
  return () => {
    const before = field.peek();
    field.value = value;
    return [setting(cell, field, before), cell];
  };
}

function emptying(cell: CellModel): Step[] {
  if (cell.outputs.peek().length === 0 && cell.count.peek() === null) return [];
  return [
    setting(cell, cell.outputs, []),
    setting(cell, cell.count, null),
    setting(cell, cell.ranSource, cell.ranSource.peek()),
  ];
}

function hasAttachments(cell: CellModel): boolean {
  return Object.keys(cell.attachments.peek()).length > 0;
}
