// A run's life in the page. It begins with its first execution, and lives on between executions, until the next Run,
// another project, or until the user or the server ends it. No timer of the page does.

import { restRun, ServerError } from "../api/client.ts";
import { messageOf } from "../lib/errors.ts";
import { isNotebook } from "../projects/paths.ts";
import { fileAt, type Project } from "../projects/project.ts";
import type {
  Answer,
  CellEvent,
  CellStatus,
  Completions,
  NotebookRef,
  Question,
  Variable,
} from "../protocol/cells.ts";
import type {
  Cell,
  Changes,
  Ended,
  Failure,
  Keep,
  Permit,
  RunMessage,
  ToSandbox,
  Work,
} from "../protocol/sandbox.ts";
import type { StageMessage } from "../protocol/stage.ts";
import { appendOutput, type ConsolePiece } from "../stage/console.ts";
import type { Stage } from "../stage/stage.ts";
import { echoOf, placeOf } from "./echo.ts";
import { Executions, keyOf } from "./executions.ts";
import { NO_TREE, RunFiles } from "./files.ts";
import { Keeper, type ProjectStore } from "./keeping.ts";
import { type Launched, Launcher } from "./launch.ts";
import { Questions } from "./questions.ts";
import { type Ending, RunState } from "./state.ts";

/** Most stops are over by then. Until then a second press, as of a double click, does nothing. */
const SLOW_STOP_MS = 1500;
/** On a full server, a run that rests gives its seat up at once. After a cell, another is likely to follow. */
const NEXT_CELL_MS = 15_000;
const WAKE_WIDGETS: Work = { kind: "prompt", source: "__import__('ui')._screen.respond()", quiet: true };

/** All that a run shows. After "begun", "ended" comes each time that it has nothing more to do. */
export type RunEvent =
  | { type: "begun" }
  | { type: "output"; pieces: readonly ConsolePiece[]; skipped: boolean }
  /** `key` names the notebook's cell that it belongs to. */
  | { type: "stage"; message: StageMessage; key?: string }
  /** Each cell that has a key gets one "ended". Its frames and callbacks may add outputs after that. */
  | { type: "cell"; key: string; event: CellEvent; area?: string }
  | Changes
  | Extract<RunMessage, { type: "downloadWanted" | "prepared" }>
  | ({ type: "permit"; run: string } & Permit)
  | { type: "downloadAsked"; run: string }
  | { type: "failed"; failure: Failure }
  /** The server would not start the run. */
  | { type: "refused"; error: ServerError }
  | { type: "ended"; run: Ending; failure: Failure | null };

/** Where a run gets its files. */
interface ProjectSource {
  current(): Project | null;
  /** The same, once its latest change is safe. */
  saved(): Promise<Project>;
  store?: ProjectStore;
}

interface Run {
  life: AbortController;
  executions: Executions;
  /** How the last script or cell ended. A line at the prompt leaves this as it is. */
  ending: Ending;
  live?: Launched & { files: RunFiles; keeper: Keeper };
  /** The cell whose outputs and stage messages are coming. */
  focus?: string | undefined;
  area?: string | undefined;
  /** Set from Stop until the code has stopped. */
  stopTimer?: ReturnType<typeof setTimeout> | undefined;
  restTimer?: ReturnType<typeof setTimeout>;
}

export class Runs {
  readonly state = new RunState();
  private readonly launcher = new Launcher(this.state);
  private readonly listeners = new Set<(event: RunEvent) => void>();
  private readonly questions = new Questions();
  private current: Run | undefined;
  /** Why the server ended the last run, for a cell that would have used its variables. */
  private loss: string | undefined;

  constructor(
    private readonly stage: Stage,
    private readonly source: ProjectSource,
  ) {
    stage.onInput = (input) => {
      this.post({ type: "stage", input });
      if ("wakes" in input && input.wakes) this.wakeWidgets();
    };
    stage.onWarning = (text) => this.say(text);
    source.store?.full.subscribe(() => this.sendFull());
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
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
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
    return (await this.ask({ kind: "complete", source, cursor, ...notebook }))?.completions ?? null;
  }

  /** The signature and docstring of the name at `cursor`, or of the call around it. Null if there are none. */
  async inspect(source: string, cursor: number, notebook?: NotebookRef): Promise<string | null> {
    return (await this.ask({ kind: "inspect", source, cursor, ...notebook }))?.documentation ?? null;
  }

  /** The user's variables, or null in the same way. */
  async variables(notebook?: NotebookRef): Promise<Variable[] | null> {
    return (await this.ask({ kind: "variables", ...notebook }))?.variables ?? null;
  }

  /** Interrupts the running code, however long that takes. Once the page has offered it, this ends Python instead. */
  stop(): void {
    const run = this.current;
    if (!run || !this.state.isActive) return;
    if (!run.live) this.end();
    else if (this.state.slowToStop.value) this.endPython();
    else if (!run.stopTimer) {
      run.executions.dropWaiting();
      run.stopTimer = setTimeout(() => (this.state.slowToStop.value = true), SLOW_STOP_MS);
      this.post({ type: "interrupt" });
      this.state.stopping.value = true;
    }
  }

  /** As `end`, and says so. */
  endPython(): void {
    this.end();
    this.state.status.value = "Python was ended, so its variables are gone";
  }

  /** Ends the run at once, with its variables. */
  end(): void {
    if (this.current && this.state.isActive) this.abandon("stopped", null, "");
    else this.release();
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
    if (this.state.paused.value) this.post({ type: "step" });
    else this.pause();
  }

  /** Answers the script's `input()`, and echoes the line as a terminal does. */
  sendLine(line: string): void {
    this.state.prompting.value = false;
    if (this.current?.focus === undefined) this.print([{ stream: "stdout", text: line }]);
    this.post({ type: "typed", line });
  }

  private setPaused(paused: boolean): void {
    if (!this.state.canPause) return;
    this.post({ type: paused ? "pause" : "resume" });
    this.state.paused.value = paused;
  }

  private async ask(question: Question): Promise<Answer | null> {
    const run = this.current;
    if (!run?.live || run.executions.isBusy(this.state.hasFrames.peek())) return null;
    return this.questions.ask(question, (message) => this.post(message));
  }

  /** One waiting call hears of every change that is made before it runs. */
  private wakeWidgets(): void {
    const run = this.current;
    if (run?.live && !run.stopTimer && !run.executions.isWaiting(WAKE_WIDGETS)) this.submit(WAKE_WIDGETS);
  }

  private submit(work: Work): void {
    const run = this.current;
    if (!run) void this.begin(work);
    else if (run.stopTimer) this.refuse(work, "The run is stopping, so that was not run.");
    else if (run.executions.add(work)) this.sendWork(run);
    else this.refuse(work, "Too many cells are waiting, so that was not run.");
  }

  private refuse(work: Work, reason: string): void {
    this.say(reason);
    this.tellCell(keyOf(work), { kind: "ended", status: "dropped" });
  }

  private async begin(work: Work): Promise<void> {
    const { loss } = this;
    this.release();
    const executions = new Executions((key, status) => this.tellCell(key, { kind: "ended", status }));
    const run: Run = { life: new AbortController(), executions, ending: "finished" };
    run.executions.add(work);
    this.current = run;
    this.state.clear("starting");
    this.state.work.value = run.executions.all;
    this.stage.reset();
    this.announce({ type: "begun" });
    if (loss && work.kind !== "entry") this.say(`This is a new run. About the last one: ${loss}`);
    try {
      const { id, files, folders, entry, args } = await this.source.saved();
      const main = work.kind === "cell" ? work.path : entry;
      const launched = await this.launcher.launch(run.life.signal, id, isNotebook(main));
      if (!launched || this.current !== run) return;
      const { sandbox, backend, access } = launched;
      const keeper = new Keeper(sandbox.id, this.source.store, run.life.signal);
      keeper.allow(files);
      run.live = { ...launched, files: new RunFiles({ files, folders }), keeper };
      sandbox.onMessage = (message) => this.receive(run, message);
      sandbox.broken.then((error) => this.current === run && this.fail(error.message));
      sandbox.post({
        type: "start",
        files,
        folders,
        keepsLarge: this.source.store?.id() !== undefined,
        entry: main,
        args,
        ...access,
        stage: this.stage.opening(),
      });
      this.sendFull();
      this.state.backend.value = backend;
      this.sendWork(run);
    } catch (error) {
      if (this.current !== run) return;
      if (error instanceof ServerError) this.announce({ type: "refused", error });
      this.fail(messageOf(error));
    }
  }

  /** Sends the next execution if its turn has come, after the edits that it must see. */
  private sendWork({ live, executions, restTimer }: Run): void {
    const next = live && executions.take(this.state.hasFrames.value, this.state.held.value);
    if (next) {
      const { id, work } = next;
      clearTimeout(restTimer);
      const changes = live.files.catchUp(this.source.current() ?? NO_TREE);
      live.keeper.allow(changes.written);
      this.post(changes);
      this.post({
        type: "execute",
        execution: { ...work, id, edited: changes.written.map(({ path }) => path) },
      });
      if (this.state.paused.value) this.post({ type: "pause" }); // the execution before may have ended first
      if ((work.kind === "cell" && work.key === undefined) || (work.kind === "prompt" && !work.quiet))
        this.print([{ stream: "echo", text: echoOf(work) }]);
      if (work.kind === "cell") this.state.failure.value = null;
      if (this.state.phase.value !== "running") {
        this.state.status.value = "";
        this.state.alive.value = true;
        this.state.phase.value = "running";
      }
    }
    this.state.work.value = executions.all;
  }

  private sendFull(): void {
    this.post({ type: "full", reason: this.source.store?.full.peek()?.message ?? null });
  }

  private receive(run: Run, message: RunMessage): void {
    switch (message.type) {
      case "learned":
        if (run.live) this.launcher.signatures.store(run.live.backend, message.signatures);
        break;
      case "output":
        this.print(message.pieces, message.skipped);
        break;
      case "cellEvents":
        for (const event of message.events) this.tellCell(run.focus, event, run.area);
        break;
      case "focus": {
        const [key, area] = message.key?.split(" ") ?? [];
        [run.focus, run.area] = key !== undefined && run.executions.knows(key) ? [key, area] : [];
        break;
      }
      case "answer":
        this.questions.receive(message);
        break;
      case "status":
        this.state.status.value = message.text;
        break;
      case "prompt":
        this.state.prompting.value = true;
        break;
      case "mode":
        this.state.hasFrames.value = message.hasFrames;
        this.state.held.value = message.held;
        this.sendWork(run);
        break;
      case "meters":
        this.state.meters.value = message;
        break;
      case "outage":
        this.state.reconnecting.value = message.isDown;
        break;
      case "files":
        this.takeFiles(run, message);
        break;
      case "keep":
        this.keep(run, message);
        break;
      case "downloadWanted":
      case "prepared":
        this.announce(message);
        break;
      case "permit":
      case "downloadAsked":
        if (run.live) this.announce({ ...message, run: run.live.sandbox.id });
        break;
      case "lost":
        // Code that is running finds out for itself, and fails with the reason.
        if (run.executions.all.length === 0) this.expire(message.reason);
        break;
      case "ended":
        this.finish(run, message);
        break;
      default:
        this.stage.receive(message);
        this.announce({ type: "stage", message, ...(run.focus !== undefined && { key: run.focus }) });
    }
  }

  private takeFiles(run: Run, changes: Changes): void {
    this.announce(changes); // first, so that the project has taken what it will
    run.live?.files.acknowledge(changes, this.source.current() ?? NO_TREE);
  }

  private keep(run: Run, message: Keep): void {
    void run.live?.keeper.answer(message, (written) => {
      this.takeFiles(run, { type: "files", written, removed: message.removed });
      const isTaken = written.every(
        ({ path, content }) => fileAt(this.source.current(), path)?.content === content,
      );
      if (!isTaken) throw new Error("The project has changed since the run began, and has no place for it.");
    });
  }

  private finish(run: Run, ended: Ended): void {
    const { execution, status, failure, connectionLost, stopped, wantsFrames } = ended;
    const work = run.executions.finish(execution, stopped ? "stopped" : status === 0 ? "ok" : "error");
    if (!work || this.current !== run) return;
    if (connectionLost) {
      this.say("Your code is kept. Run starts afresh, on a new engine.");
      this.abandon("failed", failure, "");
      return;
    }
    if (status !== 0 && !failure && !stopped) this.say(`The script exited with status ${status}.`);
    if (stopped) run.ending = "stopped";
    else if (work.kind === "cell" && work.mayRaise) run.ending = "finished";
    else if (work.kind !== "prompt") {
      run.ending = status === 0 ? "finished" : "failed";
      if (status !== 0 && work.kind !== "frames") run.executions.dropWaiting("prompt");
      if (failure) {
        this.state.failure.value = failure;
        this.announce({ type: "failed", failure });
      }
    }
    if (wantsFrames && !run.stopTimer && run.executions.all.length === 0)
      run.executions.add({ kind: "frames" });
    if (run.executions.all.length > 0) {
      this.sendWork(run);
      return;
    }

    const ending = run.stopTimer && run.ending === "finished" ? "stopped" : run.ending;
    run.ending = ending;
    clearTimeout(run.stopTimer);
    run.stopTimer = undefined;
    const rest = () => run.live && restRun(run.live.sandbox.id);
    if (work.kind === "entry") void rest();
    else run.restTimer = setTimeout(rest, NEXT_CELL_MS);
    const place = stopped && failure?.file ? `Stopped at ${placeOf(failure)}` : "";
    this.rest(ending, ending === "failed" ? this.state.failure.value : null, place);
  }

  private expire(reason: string): void {
    this.release();
    this.state.status.value = this.loss = reason;
    this.say(reason);
  }

  private fail(message: string): void {
    this.say(message);
    this.abandon("failed", { message, file: null, line: null, cell: null }, "");
  }

  private abandon(ending: Ending, failure: Failure | null, status: string): void {
    this.release(ending === "failed" ? "error" : "stopped");
    this.rest(ending, failure, status);
  }

  private rest(run: Ending, failure: Failure | null, status: string): void {
    this.launcher.pool.refill();
    this.state.rest(run, failure, status);
    this.announce({ type: "ended", run, failure });
  }

  private release(status: CellStatus = "stopped"): void {
    const run = this.current;
    this.loss = undefined;
    if (!run) return;
    this.current = undefined;
    clearTimeout(run.restTimer);
    clearTimeout(run.stopTimer);
    run.life.abort();
    this.state.release();
    this.questions.abandon();
    run.executions.close(status);
  }

  private post(message: ToSandbox): void {
    this.current?.live?.sandbox.post(message);
  }

  private say(text: string): void {
    this.print([{ stream: "notice", text: `${text}\n` }]);
  }

  private print(pieces: readonly ConsolePiece[], skipped = false): void {
    this.state.console.value = appendOutput(this.state.console.value, pieces, skipped);
    this.announce({ type: "output", pieces, skipped });
  }

  private tellCell(key: string | undefined, event: CellEvent, area?: string): void {
    if (key !== undefined) this.announce({ type: "cell", key, event, ...(area && { area }) });
  }

  private announce(event: RunEvent): void {
    for (const listener of this.listeners) listener(event);
  }
}
