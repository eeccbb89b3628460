// A run's life in the page. It begins with its first execution, and lives on between executions, until the next Run,
// another project, or until the user or the server ends it. No timer of the page does.

import { ServerError } from "../api/client.ts";
import { messageOf } from "../lib/errors.ts";
import type { CellStatus, Completions, NotebookRef, Variable } from "../protocol/cells.ts";
import type { Rewind } from "../protocol/history.ts";
import type { Cell, Failure, Work } from "../protocol/sandbox.ts";
import { emptyLog } from "../stage/console.ts";
import type { Stage } from "../stage/stage.ts";
import { type RunEvent, RunEvents } from "./events.ts";
import { Launcher } from "./launch.ts";
import type { ProjectSource } from "./project.ts";
import { Run, type RunOwner } from "./run.ts";
import { type Ending, RunState } from "./state.ts";

export class Runs {
  readonly state: RunState;
  /** Set while the page shows what a link brought. That stays until a run has its Python and its engine. */
  isTentative = false;
  private readonly events: RunEvents;
  private readonly owner: RunOwner;
  private current: Run | undefined;
  /** Why the server ended the last run, for a cell that would have used its variables. */
  private loss: string | undefined;

  constructor(
    private readonly stage: Stage,
    source: ProjectSource,
    private readonly launcher = new Launcher(new RunState()),
  ) {
    this.state = launcher.state;
    this.events = new RunEvents(this.state);
    this.owner = {
      state: this.state,
      events: this.events,
      launcher: this.launcher,
      stage,
      source,
      admit: this.admit.bind(this),
      rest: this.rest.bind(this),
      abandon: this.abandon.bind(this),
      fail: this.fail.bind(this),
      expire: this.expire.bind(this),
    };
    stage.onInput = (input) => {
      if (input.kind === "rewind") this.rewind(input);
      else this.current?.post({ type: "stage", input });
      if ("wakes" in input && input.wakes) this.current?.wakeWidgets();
    };
    stage.onWarning = (text) => this.events.say(text);
    source.store?.full.subscribe(() => this.current?.sendFull());
  }

  async warm(): Promise<void> {
    await this.launcher.pool.warm();
  }

  /** Has a spare Python import IPython, so that a notebook's first cell need not wait for that. */
  expectNotebook(): void {
    this.launcher.pool.expectNotebook();
  }

  /** Returns the function that unsubscribes. */
  subscribe(listener: (event: RunEvent) => void): () => void {
    return this.events.subscribe(listener);
  }

  /** Ends any run, and starts the project's entry file. */
  start(): void {
    void this.begin({ kind: "entry" });
  }

  /** Runs a cell in the present run, or in a new one if there is none. */
  runCell(cell: Cell): void {
    this.submit({ kind: "cell", ...cell });
  }

  /** Runs what was typed at the prompt, in the same way. */
  evaluate(source: string, quiet = false): void {
    this.submit({ kind: "prompt", source, quiet });
  }

  /** What could be typed at `cursor`, by the live variables. Null if there is no Python, or it is busy. */
  async complete(source: string, cursor: number, notebook?: NotebookRef): Promise<Completions | null> {
    return (await this.current?.ask({ kind: "complete", source, cursor, ...notebook }))?.completions ?? null;
  }

  /** The signature and docstring of the name at `cursor`, or of the call around it. Null if there are none. */
  async inspect(source: string, cursor: number, notebook?: NotebookRef): Promise<string | null> {
    return (await this.current?.ask({ kind: "inspect", source, cursor, ...notebook }))?.documentation ?? null;
  }

  /** The user's variables, or null in the same way. */
  async variables(notebook?: NotebookRef): Promise<Variable[] | null> {
    return (await this.current?.ask({ kind: "variables", ...notebook }))?.variables ?? null;
  }

  /** Interrupts the running code, however long that takes. Once the page has offered it, this ends Python instead. */
  stop(): void {
    const run = this.current;
    if (!run || !this.state.isActive) return;
    if (!run.isLive) this.end();
    else if (this.state.slowToStop.value) this.endPython();
    else run.interrupt();
  }

  /** As `end`, and says so. */
  endPython(): void {
    this.end();
    this.state.status.value = "Python was ended, so its variables are gone";
  }

  /** Ends the run at once, with its variables. */
  end(): void {
    if (!this.current || !this.state.isActive) this.release();
    else if (this.isTentative) this.withdraw();
    else this.abandon("stopped", null, "");
  }

  pause(): void {
    this.setPaused(true);
  }

  resume(): void {
    this.setPaused(false);
  }

  /** Runs one frame of a paused frame loop, or pauses one that is going. */
  stepFrame(): void {
    if (!this.state.canStep) return;
    if (this.state.paused.value) this.current?.post({ type: "step" });
    else this.pause();
  }

  /** Answers the script's `input()`, and echoes the line as a terminal does. */
  sendLine(line: string): void {
    this.state.prompting.value = false;
    this.current?.sendLine(line);
  }

  /** The scrubber pauses training. Going on from a branch of a run that is over is an execution of its own. */
  private rewind(request: Rewind): void {
    const goesOn = request.action === "branch" || request.action === "resume";
    if (!(goesOn || this.state.paused.value)) this.pause();
    this.current?.post({ type: "stage", input: request });
    if (goesOn && this.state.isActive) this.resume();
    else if (request.action === "branch") this.current?.submit({ kind: "branch" });
  }

  private setPaused(paused: boolean): void {
    if (!this.state.canPause) return;
    this.current?.post({ type: paused ? "pause" : "resume" });
    this.state.paused.value = paused;
  }

  private submit(work: Work): void {
    if (this.current) this.current.submit(work);
    else void this.begin(work);
  }

  private async begin(work: Work): Promise<void> {
    const { loss } = this;
    this.release();
    const run = new Run(this.owner, work);
    this.current = run;
    if (this.isTentative) this.state.rest("starting", null, "");
    else this.state.clear("starting");
    this.state.work.value = run.work;
    this.stage.reset();
    this.events.announce({ type: "begun" });
    if (loss && work.kind !== "entry") this.events.say(`This is a new run. About the last one: ${loss}`);
    try {
      await run.launch();
    } catch (error) {
      if (run.isOver) return;
      if (this.isTentative)
        return this.withdraw(error instanceof Error ? error : new Error(messageOf(error)));
      if (error instanceof ServerError) this.events.announce({ type: "refused", error });
      this.fail(messageOf(error));
    }
  }

  private admit(): void {
    if (this.isTentative) this.state.console.value = emptyLog;
    this.isTentative = false;
  }

  private withdraw(error?: Error): void {
    this.release();
    this.launcher.pool.refill();
    this.state.rest("none", null, "");
    this.events.announce({ type: "withdrawn", error });
  }

  private expire(reason: string): void {
    this.release();
    this.state.status.value = this.loss = reason;
    this.events.say(reason);
  }

  private fail(message: string): void {
    this.events.say(message);
    this.abandon("failed", { message, file: null, line: null, cell: null }, "");
  }

  private abandon(ending: Ending, failure: Failure | null, status: string): void {
    this.release(ending === "failed" ? "error" : "stopped");
    this.rest(ending, failure, status);
  }

  private rest(run: Ending, failure: Failure | null, status: string): void {
    this.launcher.pool.refill();
    this.state.rest(run, failure, status);
    this.events.announce({ type: "ended", run, failure });
  }

  private release(status: CellStatus = "stopped"): void {
    const run = this.current;
    this.loss = undefined;
    this.current = undefined;
    run?.close(status);
    this.stage.endHistory();
  }
}
