// Everything that a run shows besides its console. Messages alone drive it, so it needs no Python.

import { computed, signal } from "@preact/signals";
import type { Figure, StageInput, StageMessage, StageOpening } from "../protocol/stage.ts";
import { listenForInput } from "./canvas/input.ts";
import { Painter } from "./canvas/painter.ts";
import { ChartSet } from "./charts/model.ts";
import { ControlSet } from "./controls/model.ts";
import { withFigure } from "./figures.ts";
import { Timeline } from "./history/model.ts";
import { InspectionSet } from "./inspector/model.ts";

type PanelName = "Charts" | "Figures" | "Inspector";

export class Stage {
  /** Hears everything that the script should hear. */
  onInput: (input: StageInput) => void = () => {};
  /** Hears of a script's mistakes, in sentences for the console. */
  onWarning: (text: string) => void = () => {};

  readonly painter = new Painter((text) => this.onWarning(text));
  readonly controls = new ControlSet((choice) => this.onInput(choice));
  readonly charts = new ChartSet((text) => this.onWarning(text));
  readonly inspections = new InspectionSet();
  readonly timeline = new Timeline((request) => this.onInput(request));
  readonly hasDrawing = signal(false);
  /** In canvas units. */
  readonly width = signal(this.painter.width);
  readonly height = signal(this.painter.height);
  readonly figures = signal<readonly Figure[]>([]);
  /** The reader's pick, which holds from run to run. */
  readonly pickedPanel = signal<PanelName>();
  /** Computed, so that a slider's move does not draw the whole stage again. */
  readonly hasControls = computed(() => this.controls.shown.length > 0);

  constructor() {
    const { canvas } = this.painter;
    canvas.dataset.testid = "canvas";
    canvas.tabIndex = 0;
    canvas.role = "application";
    canvas.ariaLabel = "What the script draws";
    listenForInput(this.painter, (input) => this.onInput(input));
  }

  /** Those that have something to show. */
  get panels(): PanelName[] {
    const sizes = {
      Charts: this.charts.shown.value.length,
      Figures: this.figures.value.length,
      Inspector: this.inspections.byName.value.size,
    };
    return (Object.keys(sizes) as PanelName[]).filter((name) => sizes[name] > 0);
  }

  /** Forgets everything, as for another project, or for playing a recording from its start. */
  clear(): void {
    this.controls.forgetChoices();
    this.pickedPanel.value = undefined;
    this.reset();
    this.charts.clear();
  }

  /** Makes ready for another run of the same project, which inherits the controls' values and the kept runs. */
  reset(): void {
    this.painter.reset();
    this.controls.reset();
    this.charts.reset();
    this.inspections.reset();
    this.endHistory();
    this.hasDrawing.value = false;
    this.figures.value = [];
  }

  /** The snapshots are gone, or another stage has taken the scrubber. */
  endHistory(): void {
    this.timeline.reset();
    this.charts.marks.value = undefined;
  }

  opening(): StageOpening {
    return { choices: this.controls.opening() };
  }

  /** Takes a message that has passed its schema. It is never changed, so it can be given again. */
  receive(message: StageMessage): void {
    switch (message.type) {
      case "drawing":
        this.onInput({ kind: "painted" });
        this.painter.paint(message);
        this.hasDrawing.value = true;
        this.width.value = this.painter.width;
        this.height.value = this.painter.height;
        break;
      case "figure":
        this.figures.value = withFigure(this.figures.value, message);
        break;
      case "controls":
        this.controls.receive(message);
        break;
      case "scalars":
        this.charts.receive(message);
        break;
      case "history":
        this.timeline.receive(message);
        this.charts.marks.value = message.shown?.cuts;
        break;
      case "inspection":
        this.onInput({ kind: "painted" });
        this.inspections.receive(message);
        break;
    }
  }
}
