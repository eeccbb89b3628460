// Records every run, in case it is shared. It keeps the messages that the page got anyway, and copies none of them.

import { signal } from "@preact/signals";
import { isNotebook } from "../projects/paths.ts";
import type { Project } from "../projects/project.ts";
import { CanvasWatch } from "../projects/secrets.ts";
import type { WorkspaceState } from "../projects/state.ts";
import type { Inspection } from "../protocol/inspection.ts";
import type { Control, Controls, Figure, Series, StageMessage } from "../protocol/stage.ts";
import type { RunEvent } from "../run/events.ts";
import type { Runs } from "../run/runs.ts";
import type { ConsolePiece } from "../stage/console.ts";
import type { KeptRun } from "../stage/runs/list.ts";
import type { Stage } from "../stage/stage.ts";
import { Pictures } from "./pictures.ts";
import type { Recording, SharedRun } from "./recording.ts";
import { RunValues } from "./runs.ts";
import { Track } from "./track.ts";

const MB = 2 ** 20;
/** A longer silence, such as a pause, is shortened to this. */
const LONGEST_WAIT_MS = 1000;
const MAX_PATHS = 20_000;

/** The recording of one run. */
export class Tape {
  ending: Recording["ending"] = "running";
  byHand = false;
  /** The paths of the files that the run wrote or removed. */
  readonly written = new Set<string>();
  /** A notebook's cells ran, and so wrote their outputs into it. */
  hasCells = false;
  /** The controls as the run last had them, whatever has been chosen since. */
  lastControls: readonly Control[] = [];
  readonly canvasWatch = new CanvasWatch();
  duration = 0;
  /** The duration in whole seconds, for a view to follow. There is none while nothing has been recorded. */
  readonly seconds = signal<number>();

  private heardAt: number | undefined;
  private readonly canvas: Pictures;
  private readonly values = new RunValues();
  private readonly controls = new Track<Controls>({
    budget: 2 * MB,
    weigh: ({ controls }) =>
      controls.reduce((sum, each) => sum + 300 + ("options" in each ? each.options.join().length : 0), 0),
  });
  private readonly figures = new Track<Figure>({
    budget: 8 * MB,
    momentWeight: 6 * MB,
    weigh: ({ png }) => Math.max(png.length, 20_000),
    keyOf: ({ id }) => id,
  });
  private readonly inspections = new Track<Inspection>({
    budget: 3 * MB,
    momentWeight: 2 * MB,
    weigh: (inspection) => Math.max(JSON.stringify(inspection).length, 10_000),
    keyOf: ({ name, label }) => `${name}\n${label}`,
  });
  private readonly console = new Track<ConsolePiece>({
    budget: 2 * MB,
    momentWeight: MB / 2,
    oldMomentWeight: 2000,
    weigh: ({ text }) => 40 + text.length,
  });

  /** `project` is as it was when the run began. */
  constructor(
    readonly project: Project,
    canvas: HTMLCanvasElement,
  ) {
    this.canvas = new Pictures(canvas);
  }

  get isEmpty(): boolean {
    return this.seconds.value === undefined;
  }

  hear(event: RunEvent): void {
    if (event.type === "stage") this.show(this.now(), event.message);
    else if (event.type === "cell") this.hasCells = true;
    else if (event.type === "ended") this.ending = event.run;
    else if (event.type === "files") {
      const paths = [...event.written.map(({ path }) => path), ...event.removed];
      for (const path of paths) if (this.written.size < MAX_PATHS) this.written.add(path);
    } else if (event.type === "output") {
      const at = this.now();
      event.pieces.forEach((piece, index) => {
        this.byHand ||= piece.stream === "echo";
        this.console.add(at, piece, event.skipped && index === 0);
      });
    }
  }

  log(run: KeptRun, series: Series): void {
    this.values.add(this.now(), run, series);
  }

  /** The run so far, within this `part` of each budget, with the charts of these `runs` and no others. */
  take(
    part: number,
    runs: ReadonlyMap<KeptRun, SharedRun>,
  ): Omit<Recording, "backend" | "edited" | "written"> {
    const { order, series } = this.values.take([...runs.keys()], part);
    const { duration, ending, byHand } = this;
    return {
      duration: Math.round(duration),
      ending,
      byHand,
      canvas: this.canvas.take(part),
      controls: this.controls.take(part),
      figures: this.figures.take(part),
      inspections: this.inspections.take(part),
      console: this.console.take(Math.max(part, 0.5)),
      series,
      runs: order.flatMap(([run, at]) => {
        const shared = runs.size > 1 || run.name ? runs.get(run) : undefined;
        return shared ? [{ ...shared, at }] : [];
      }),
    };
  }

  private show(at: number, message: StageMessage): void {
    if (message.type === "drawing") this.canvasWatch.hear(message);
    else if (message.type === "controls") this.lastControls = message.controls;

    if (message.type === "drawing") this.canvas.add(at, message);
    else if (message.type === "controls") this.controls.add(at, message, true);
    else if (message.type === "figure") this.figures.add(at, message, false);
    else if (message.type === "inspection") this.inspections.add(at, message, false);
  }

  private now(): number {
    const now = performance.now();
    this.duration += Math.min(now - (this.heardAt ?? now), LONGEST_WAIT_MS);
    this.heardAt = now;
    this.seconds.value = Math.floor(this.duration / 1000);
    return Math.round(this.duration);
  }
}

export class Recorder {
  /** The open project's latest run. */
  readonly tape = signal<Tape>();

  constructor(workspace: WorkspaceState, runs: Runs, stage: Stage) {
    workspace.opened.subscribe(() => (this.tape.value = undefined));
    stage.charts.onLogged = (run, series) => this.tape.peek()?.log(run, series);
    runs.subscribe((event) => {
      const project = workspace.project.value;
      if (event.type !== "begun") this.tape.value?.hear(event);
      else this.tape.value = project ? new Tape(project, stage.painter.canvas) : undefined;
    });
  }
}

/** What has changed since the run began, other than by its own hand. A notebook marks its edited cells itself. */
export function editsSince({ project: before, written, hasCells }: Tape, now: Project): string[] {
  const contents = ({ files }: Project) => new Map(files.map(({ path, content }) => [path, content]));
  const [then, present] = [contents(before), contents(now)];
  const paths = [...new Set([...then.keys(), ...present.keys()])];
  const isOutput = (path: string) =>
    (written.has(path) && path !== now.entry) || (hasCells && isNotebook(path));
  return [
    ...paths.filter((path) => !isOutput(path) && then.get(path) !== present.get(path)),
    ...(before.entry === now.entry ? [] : ["the entry file"]),
    ...(JSON.stringify(before.args) === JSON.stringify(now.args) ? [] : ["the arguments"]),
  ];
}
