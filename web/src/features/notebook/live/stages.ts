// Gives each cell that draws, logs or declares a control a stage of its own, and keeps a picture of that among the
// cell's outputs. None of it needs the cell to be on screen.

import { computed, type ReadonlySignal, signal } from "@preact/signals";
import { CanvasWatch } from "../../../projects/secrets.ts";
import type { Output } from "../../../protocol/cells.ts";
import type { Control } from "../../../protocol/stage.ts";
import type { RunEvent } from "../../../run/events.ts";
import type { Runs } from "../../../run/runs.ts";
import { Stage } from "../../../stage/stage.ts";
import type { CellModel } from "../model/cell.ts";
import type { NotebookDocument } from "../model/document.ts";
import type { Notebooks } from "../model/notebooks.ts";
import type { Picture } from "./picture.ts";

const STAGE_TYPE = "application/vnd.torchyard.stage+json";
/** While a cell goes on, its picture is taken this soon after the first change, and then this often. */
const [FIRST_PICTURE_MS, NEXT_PICTURE_MS] = [2000, 15_000];

export class CellStage {
  readonly stage = new Stage();
  readonly controls = signal<readonly Control[]>([]);
  /** That of its output, once it has one. */
  data: Record<string, unknown> | undefined;
  picture: Picture | undefined;
  canvasWatch = new CanvasWatch();
  /** Set while the picture is behind. */
  timer: ReturnType<typeof setTimeout> | undefined;
  /** Counts the cell's runs. */
  turn = 0;

  constructor(
    readonly document: NotebookDocument,
    readonly cell: CellModel,
    /** Whether the Python that made it is still there. */
    public isAlive: ReadonlySignal<boolean>,
  ) {}

  get isEmpty(): boolean {
    const { stage, controls } = this;
    const hasParts = stage.hasDrawing.peek() || stage.timeline.history.peek() !== undefined;
    return !hasParts && stage.panels.length === 0 && controls.peek().length === 0;
  }

  get isPlaced(): boolean {
    return this.cell.outputs.peek().some((output) => this.isShownBy(output));
  }

  isShownBy(output: Output): boolean {
    return "data" in output && this.data !== undefined && output.data === this.data;
  }
}

export class CellStages {
  private readonly byCell = new WeakMap<CellModel, CellStage>();
  /** Those of the present Python. */
  private readonly current = new Set<CellStage>();
  private readonly begun = signal(0);
  /** A script has one pointer, which is over the canvas that it last drew on. */
  private drawing: CellStage | undefined;

  /** `whole` is the run's stage, which hears every message too, and holds the controls' values. */
  constructor(
    readonly whole: Stage,
    private readonly runs: Pick<Runs, "subscribe" | "state">,
    private readonly notebooks: Pick<Notebooks, "find">,
  ) {
    runs.subscribe((event) => this.hear(event));
    whole.controls.all.subscribe(() => this.shareOutControls());
  }

  /** The stage to show in place of a cell's output. Controls that nothing would hear stay a picture. */
  behind(cell: CellModel, output: Output): CellStage | undefined {
    const live = this.byCell.get(cell);
    return live?.isShownBy(output) && (live.isAlive.value || live.controls.value.length === 0)
      ? live
      : undefined;
  }

  private hear(event: RunEvent): void {
    if (event.type === "begun") {
      this.begun.value += 1;
      this.current.clear();
    } else if (event.type === "ended") {
      for (const live of this.current) void this.takePicture(live);
    } else if (event.type === "cell") {
      const cell = this.notebooks.find(event.key)?.cell;
      const live = cell && this.byCell.get(cell);
      if (live && event.event.kind === "began") this.startAfresh(live);
      else if (live && event.event.kind === "ended") void this.takePicture(live);
    } else if (event.type === "stage" && event.key !== undefined && event.message.type !== "controls") {
      const live = this.stageOf(event.key);
      if (!live) return;
      if (event.message.type === "drawing") {
        this.drawing = live;
        live.canvasWatch.hear(event.message);
      }
      if (event.message.type === "history")
        for (const other of this.current) if (other !== live) other.stage.endHistory();
      if (event.message.type === "scalars") live.stage.charts.borrow(this.whole.charts, event.message.series);
      else live.stage.receive(event.message);
      this.noteChange(live);
    }
  }

  private stageOf(key: string): CellStage | undefined {
    const sent = this.notebooks.find(key);
    if (!sent) return undefined;
    const known = this.byCell.get(sent.cell);
    if (known && this.current.has(known)) return known;
    const begun = this.begun.peek();
    const isAlive = computed(() => this.runs.state.alive.value && this.begun.value === begun);
    const live = known ?? new CellStage(sent.document, sent.cell, isAlive);
    live.isAlive = isAlive;
    live.stage.onInput = (input) => {
      if (input.kind === "rewind" || (input.kind !== "painted" && live === this.drawing))
        this.whole.onInput(input);
    };
    this.byCell.set(sent.cell, live);
    this.current.add(live);
    return live;
  }

  private startAfresh(live: CellStage): void {
    clearTimeout(live.timer);
    live.stage.reset();
    live.controls.value = [];
    live.canvasWatch = new CanvasWatch();
    live.data = live.picture = live.timer = undefined;
    live.turn += 1;
  }

  /** A control lies under the first cell that declared it, of those that are still there. */
  private shareOutControls(): void {
    if (!this.runs.state.alive.peek()) return;
    const isThere = (key: string) => {
      const sent = this.notebooks.find(key);
      return sent !== undefined && sent.document.indexOf(sent.cell) >= 0;
    };
    const owned = this.whole.controls.shown.map((control) => {
      const key = control.cells?.find(isThere);
      return { control, live: key === undefined ? undefined : this.stageOf(key) };
    });
    for (const live of this.current) {
      const controls = owned.filter((each) => each.live === live).map(({ control }) => control);
      if (JSON.stringify(controls) === JSON.stringify(live.controls.peek())) continue;
      live.controls.value = controls;
      this.noteChange(live);
    }
  }

  private noteChange(live: CellStage): void {
    if (!live.isPlaced) this.place(live);
    if (live.timer !== undefined) return;
    void import("./picture.ts"); // so that it is there when the cell ends
    live.timer = setTimeout(() => this.takePicture(live), live.picture ? NEXT_PICTURE_MS : FIRST_PICTURE_MS);
  }

  private async takePicture(live: CellStage): Promise<void> {
    if (live.timer === undefined) return;
    clearTimeout(live.timer);
    live.timer = undefined;
    const { turn } = live;
    const picture = await (await import("./picture.ts")).pictureOf(
      live.stage,
      live.controls.peek(),
      live.canvasWatch.hasToken,
    );
    if (turn !== live.turn || !live.isPlaced) return;
    live.picture = picture;
    this.place(live);
  }

  private place(live: CellStage): void {
    const { document, cell, picture } = live;
    if (live.isEmpty) {
      document.putStage(cell, undefined);
      return;
    }
    const png = picture?.png && { "image/png": picture.png };
    live.data = { [STAGE_TYPE]: { version: 1 }, ...png, "text/plain": picture?.text ?? "Torchyard's stage" };
    const metadata = picture?.png ? { "image/png": { width: picture.width } } : {};
    document.putStage(cell, { output_type: "display_data", data: live.data, metadata });
  }
}
