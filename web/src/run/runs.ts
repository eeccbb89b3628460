// A run's life in the page. It begins with its first job, and lives on between jobs, until the next Run,
// another project, a Stop that has to be forced, or too long a time with nothing to do.

import { restRun, ServerError } from "../api/client.ts";
import type { Store } from "../app/store.ts";
import { messageOf } from "../lib/errors.ts";
import type { Project } from "../projects/project.ts";
import type { Workspace } from "../projects/workspace.ts";
import type {
  Cell,
  Ended,
  Failure,
  Permit,
  Prepared,
  RunMessage,
  ToSandbox,
  Work,
} from "../protocol/sandbox.ts";
import type { StageMessage } from "../protocol/stage.ts";
import type { ConsolePiece } from "../stage/console.ts";
import type { Stage } from "../stage/stage.ts";
import { StopDeadline } from "./deadline.ts";
import { echoOf, placeOf } from "./echo.ts";
import { Jobs } from "./executions.ts";
import { NO_TREE, RunFiles } from "./files.ts";
import { type Launched, Launcher } from "./launch.ts";
import { canPause, canStep, type Ending, isActive } from "./state.ts";

const IDLE_MINUTES = 10;

/** All that a run shows. After "begun", "ended" comes each time that it has nothing more to do. */
export type RunEvent =
  | { type: "begun" }
  | { type: "output"; pieces: readonly ConsolePiece[]; skipped: boolean }
  | { type: "stage"; message: StageMessage }
  | { type: "wrote"; paths: readonly string[] }
  | Prepared
  | ({ type: "permit"; run: string } & Permit)
  | { type: "ended"; run: Ending; failure: Failure | null };

interface Run {
  life: AbortController;
  jobs: Jobs;
  /** How the last script or cell ended. A line at the prompt leaves this as it is. */
  ending: Ending;
  live?: Launched & { files: RunFiles };
  deadline?: StopDeadline | undefined;
  idle?: ReturnType<typeof setTimeout>;
}

export class Runs {
  private readonly launcher: Launcher;
  private readonly listeners = new Set<(event: RunEvent) => void>();
  private current: Run | undefined;

  constructor(
    private readonly store: Store,
    private readonly stage: Stage,
    private readonly workspace: () => Pick<Workspace, "saved" | "receiveFiles" | "refuseFile" | "offerFetch">,
  ) {
    this.launcher = new Launcher(store);
    stage.onInput = (input) => this.post({ type: "stage", input });
    stage.onWarning = (text) => this.say(text);
  }

  async warm(): Promise<void> {
    await this.launcher.spares.warm();
  }

  /** Returns the function that unsubscribes. */
  subscribe(listener: (event: RunEvent) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Ends any run, and starts one of `project` when that is known. */
  start(project: Promise<Project>): Promise<void> {
    return this.begin(project, { kind: "entry" });
  }

  /** Runs a cell in the living run, or in a new one if there is none. */
  runCell(cell: Cell): void {
    this.submit({ kind: "cell", ...cell });
  }

  /** Runs what was typed at the prompt, in the same way. */
  evaluate(source: string, quiet = false): void {
    this.submit({ kind: "prompt", source, quiet });
  }

  /** Interrupts the running code. If that does not work soon, or is asked for again, the run is ended. */
  stop(): void {
    const run = this.current;
    if (!run || !isActive(this.store.state)) return;
    const force = () =>
      this.abandon("stopped", null, run.live ? "Python had to be ended, so its variables are gone" : "");
    if (!run.live || run.deadline) {
      force();
      return;
    }
    run.jobs.dropWaiting();
    run.deadline = new StopDeadline(force);
    this.post({ type: "interrupt" });
    this.store.dispatch({ type: "stopRequested" });
  }

  /** Ends the run at once, with its variables. */
  end(): void {
    if (this.current && isActive(this.store.state)) this.abandon("stopped", null, "");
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
    if (!canStep(this.store.state)) return;
    if (this.store.state.paused) this.post({ type: "step" });
    else this.pause();
  }

  /** Answers the script's `input()`, and echoes the line as a terminal does. */
  sendLine(line: string): void {
    this.store.dispatch({ type: "promptChanged", prompting: false });
    this.print([{ stream: "stdout", text: line }]);
    this.post({ type: "typed", line });
  }

  private setPaused(paused: boolean): void {
    if (!canPause(this.store.state)) return;
    this.post({ type: paused ? "pause" : "resume" });
    this.store.dispatch({ type: "pauseChanged", paused });
  }

  private submit(work: Work): void {
    const run = this.current;
    if (!run) void this.begin(this.workspace().saved(), work);
    else if (run.deadline) this.say("The run is stopping, so that was not run.");
    else if (run.jobs.add(work)) this.sendWork(run);
    else this.say("Too many cells are waiting, so that was not run.");
  }

  private async begin(saved: Promise<Project>, work: Work): Promise<void> {
    this.release();
    const run: Run = { life: new AbortController(), jobs: new Jobs(), ending: "finished" };
    run.jobs.add(work);
    this.current = run;
    this.store.dispatch({ type: "runRequested" });
    this.store.dispatch({ type: "workChanged", work: run.jobs.all });
    this.stage.reset();
    this.announce({ type: "begun" });
    try {
      const { files, folders, entry, args } = await saved;
      const launched = await this.launcher.launch(run.life.signal);
      if (!launched || this.current !== run) return;
      const { sandbox, backend, access } = launched;
      run.live = { ...launched, files: new RunFiles({ files, folders }) };
      sandbox.onMessage = (message) => this.receive(run, message);
      sandbox.broken.then((error) => this.current === run && this.fail(error.message));
      const main = work.kind === "cell" ? work.path : entry;
      sandbox.post({
        type: "start",
        files,
        folders,
        entry: main,
        args,
        ...access,
        stage: this.stage.opening(),
      });
      this.store.dispatch({ type: "backendNamed", backend });
      this.sendWork(run);
    } catch (error) {
      if (this.current !== run) return;
      if (error instanceof ServerError) this.store.notify(error.subject, error.message);
      this.fail(messageOf(error));
    }
  }

  /** Sends the next job if its turn has come, after the edits that it must see. */
  private sendWork({ live, jobs, idle }: Run): void {
    const next = live && jobs.take(this.store.state);
    if (next) {
      const { id, work } = next;
      clearTimeout(idle);
      const changes = live.files.catchUp(this.store.state.project ?? NO_TREE);
      this.post(changes);
      this.post({ type: "job", job: { ...work, id, edited: changes.written.map(({ path }) => path) } });
      if (this.store.state.paused) this.post({ type: "pause" }); // the job before may have ended first
      if (work.kind === "cell" || (work.kind === "prompt" && !work.quiet))
        this.print([{ stream: "echo", text: echoOf(work) }]);
      if (work.kind === "cell") this.store.dispatch({ type: "failureChanged", failure: null });
      this.store.dispatch({ type: "runStarted" });
    }
    this.store.dispatch({ type: "workChanged", work: jobs.all });
  }

  private receive(run: Run, message: RunMessage): void {
    switch (message.type) {
      case "learned":
        if (run.live) this.launcher.signatures.keep(run.live.backend, message.signatures);
        break;
      case "output":
        this.print(message.pieces, message.skipped);
        break;
      case "status":
        this.store.dispatch({ type: "statusChanged", status: message.text });
        break;
      case "prompt":
        this.store.dispatch({ type: "promptChanged", prompting: true });
        break;
      case "mode":
        this.store.dispatch({ type: "modeChanged", mode: message });
        this.sendWork(run);
        break;
      case "meters":
        run.deadline?.extend();
        this.store.dispatch({ type: "metered", meters: message });
        break;
      case "heard":
        run.deadline?.heard();
        break;
      case "files":
        this.workspace().receiveFiles(message.written, message.removed);
        run.live?.files.acknowledge(message, this.store.state.project ?? NO_TREE);
        this.announce({
          type: "wrote",
          paths: [...message.written.map(({ path }) => path), ...message.removed],
        });
        break;
      case "prepared":
        this.announce(message);
        break;
      case "permit":
        if (run.live) this.announce({ ...message, run: run.live.sandbox.id });
        break;
      case "oversized":
        this.workspace().refuseFile(message.path, message.size);
        break;
      case "blocked":
        this.workspace().offerFetch(message.url, message.path);
        break;
      case "lost":
        // Code that is running finds out for itself, and fails with the reason.
        if (run.jobs.all.length === 0) this.expire(message.reason);
        break;
      case "ended":
        this.finish(run, message);
        break;
      default:
        this.stage.receive(message);
        this.announce({ type: "stage", message });
    }
  }

  private finish(run: Run, { job, status, failure, connectionLost, stopped }: Ended): void {
    const work = run.jobs.finish(job);
    if (!work) return;
    if (connectionLost) {
      this.say("Your code is kept in this browser. Run starts afresh, on a new engine.");
      this.abandon("failed", failure, "");
      return;
    }
    if (status !== 0 && !failure && !stopped) this.say(`The script exited with status ${status}.`);
    if (stopped) run.ending = "stopped";
    else if (work.kind !== "prompt") {
      run.ending = status === 0 ? "finished" : "failed";
      if (status !== 0) run.jobs.dropWaiting("prompt");
      if (failure) this.markFailure(failure);
    }
    if (run.jobs.all.length > 0) {
      this.sendWork(run);
      return;
    }

    const ending = run.deadline && run.ending === "finished" ? "stopped" : run.ending;
    run.ending = ending;
    run.deadline?.cancel();
    run.deadline = undefined;
    const idle = `The run's variables were dropped after ${IDLE_MINUTES} idle minutes`;
    run.idle = setTimeout(() => this.expire(idle), IDLE_MINUTES * 60_000);
    if (run.live) void restRun(run.live.sandbox.id);
    const place = stopped && failure?.file ? `Stopped at ${placeOf(failure)}` : "";
    this.rest(ending, ending === "failed" ? this.store.state.failure : null, place);
  }

  private markFailure(failure: Failure): void {
    this.store.dispatch({ type: "failureChanged", failure });
    if (!failure.file || !failure.line) return;
    this.store.dispatch({ type: "cellChosen", cell: failure.cell });
    this.store.dispatch({ type: "lineChosen", path: failure.file, line: failure.line });
  }

  private expire(status: string): void {
    this.release();
    this.store.dispatch({ type: "statusChanged", status });
  }

  private fail(message: string): void {
    this.say(message);
    this.abandon("failed", { message, file: null, line: null, cell: null }, "");
  }

  private abandon(ending: Ending, failure: Failure | null, status: string): void {
    this.release();
    this.rest(ending, failure, status);
  }

  private rest(run: Ending, failure: Failure | null, status: string): void {
    this.launcher.spares.refill();
    this.store.dispatch({ type: "runEnded", run, failure, status });
    this.announce({ type: "ended", run, failure });
  }

  private release(): void {
    const run = this.current;
    if (!run) return;
    this.current = undefined;
    clearTimeout(run.idle);
    run.deadline?.cancel();
    run.life.abort();
    this.store.dispatch({ type: "runReleased" });
  }

  private post(message: ToSandbox): void {
    this.current?.live?.sandbox.post(message);
  }

  private say(text: string): void {
    this.print([{ stream: "notice", text: `${text}\n` }]);
  }

  private print(pieces: readonly ConsolePiece[], skipped = false): void {
    this.store.dispatch({ type: "printed", pieces, skipped });
    this.announce({ type: "output", pieces, skipped });
  }

  private announce(event: RunEvent): void {
    for (const listener of this.listeners) listener(event);
  }
}
