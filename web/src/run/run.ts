// One run: it gives its work to the sandbox in turn, and takes what the sandbox says.

import { restRun } from "../api/client.ts";
import { isNotebook } from "../projects/paths.ts";
import type { Answer, CellStatus, Question } from "../protocol/cells.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Ended, Failure, RunMessage, ToSandbox, Work } from "../protocol/sandbox.ts";
import type { Stage } from "../stage/stage.ts";
import { echoOf, placeOf } from "./echo.ts";
import type { RunEvents } from "./events.ts";
import { Executions, keyOf } from "./executions.ts";
import type { Launched, Launcher } from "./launch.ts";
import { type ProjectSource, RunProject } from "./project.ts";
import { Questions } from "./questions.ts";
import type { Ending, RunState } from "./state.ts";
import { Tracker } from "./tracker.ts";

/** Most stops are over by then. Until then a second press, as of a double click, does nothing. */
const SLOW_STOP_MS = 1500;
/** On a full server, a run that rests gives its seat up at once. After a cell, another is likely to follow. */
const NEXT_CELL_MS = 15_000;
const WAKE_WIDGETS: Work = { kind: "prompt", source: "__import__('ui')._screen.respond()", quiet: true };

/** What a run has of the page that outlives it. */
export interface RunOwner {
  state: RunState;
  stage: Stage;
  events: RunEvents;
  source: ProjectSource;
  launcher: Launcher;
  /** The run has its Python and its engine. */
  admit(): void;
  /** The run has nothing more to do, and lives on. */
  rest(ending: Ending, failure: Failure | null, status: string): void;
  /** It cannot go on. */
  abandon(ending: Ending, failure: Failure | null, status: string): void;
  fail(message: string): void;
  /** The server ended it while it rested. */
  expire(reason: string): void;
}

export class Run {
  private readonly state: RunState;
  private readonly events: RunEvents;
  private readonly tracker: Tracker;
  private readonly life = new AbortController();
  private readonly questions = new Questions();
  private readonly executions = new Executions((key, status) =>
    this.events.tellCell(key, { kind: "ended", status }),
  );
  /** How the last script or cell ended. A line at the prompt leaves this as it is. */
  private ending: Ending = "finished";
  private live?: Launched & { project: RunProject };
  /** The cell whose outputs and stage messages are coming. */
  private focus: string | undefined;
  private area: string | undefined;
  /** Set from Stop until the code has stopped. */
  private stopTimer: ReturnType<typeof setTimeout> | undefined;
  private restTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly owner: RunOwner,
    private readonly first: Work,
  ) {
    this.state = owner.state;
    this.events = owner.events;
    this.tracker = new Tracker(owner.stage);
    this.executions.add(first);
  }

  get work(): Work[] {
    return this.executions.all;
  }

  get isLive(): boolean {
    return this.live !== undefined;
  }

  get isOver(): boolean {
    return this.life.signal.aborted;
  }

  /** Gets a sandbox and an engine, and sends the first work. */
  async launch(): Promise<void> {
    const { source, launcher, stage } = this.owner;
    const given = await source.saved();
    const { id, files, folders, entry, args } = given;
    const main = this.first.kind === "cell" ? this.first.path : entry;
    const launched = await launcher.launch(this.life.signal, id, isNotebook(main));
    if (!launched || this.isOver) return;
    const { sandbox, backend, access } = launched;
    const project = new RunProject(source, this.events, given, sandbox.id, this.life.signal);
    this.owner.admit();
    this.live = { ...launched, project };
    sandbox.onMessage = (message) => this.receive(message);
    sandbox.broken.then((error) => !this.isOver && this.owner.fail(error.message));
    sandbox.post({
      type: "start",
      files,
      folders,
      keepsLarge: source.store?.id() !== undefined,
      entry: main,
      args,
      ...access,
      stage: stage.opening(),
    });
    this.sendFull();
    this.state.backend.value = backend;
    this.sendWork();
  }

  submit(work: Work): void {
    if (this.stopTimer) this.refuse(work, "The run is stopping, so that was not run.");
    else if (this.executions.add(work)) this.sendWork();
    else this.refuse(work, "Too many cells are waiting, so that was not run.");
  }

  async ask(question: Question): Promise<Answer | null> {
    if (!this.live || this.executions.isBusy(this.state.hasFrames.peek())) return null;
    return this.questions.ask(question, (message) => this.post(message));
  }

  /** One waiting call hears of every change that is made before it runs. */
  wakeWidgets(): void {
    if (this.live && !this.stopTimer && !this.executions.isWaiting(WAKE_WIDGETS)) this.submit(WAKE_WIDGETS);
  }

  interrupt(): void {
    if (this.stopTimer) return;
    this.executions.dropWaiting();
    this.stopTimer = setTimeout(() => (this.state.slowToStop.value = true), SLOW_STOP_MS);
    this.post({ type: "interrupt" });
    this.state.stopping.value = true;
  }

  sendLine(line: string): void {
    if (this.focus === undefined) this.events.print([{ stream: "stdout", text: line }]);
    this.post({ type: "typed", line });
  }

  sendFull(): void {
    this.post({ type: "full", reason: this.owner.source.store?.full.peek()?.message ?? null });
  }

  post(message: ToSandbox): void {
    if (!this.isOver) this.live?.sandbox.post(message);
  }

  /** Ends the sandbox and the engine. `status` is for the cells that were running. */
  close(status: CellStatus): void {
    clearTimeout(this.restTimer);
    clearTimeout(this.stopTimer);
    this.life.abort();
    this.state.release();
    this.questions.abandon();
    this.executions.close(status);
  }

  private refuse(work: Work, reason: string): void {
    this.events.say(reason);
    this.events.tellCell(keyOf(work), { kind: "ended", status: "dropped" });
  }

  /** Sends the next execution if its turn has come, after the edits that it must see. */
  private sendWork(): void {
    const { live, executions, restTimer } = this;
    const next = live && executions.take(this.state.hasFrames.value, this.state.held.value);
    if (next) {
      const { id, work } = next;
      clearTimeout(restTimer);
      const changes = live.project.catchUp();
      this.post(changes);
      this.post({
        type: "execute",
        execution: { ...work, id, edited: changes.written.map(({ path }) => path) },
      });
      if (this.state.paused.value) this.post({ type: "pause" }); // the execution before may have ended first
      if ((work.kind === "cell" && work.key === undefined) || (work.kind === "prompt" && !work.quiet))
        this.events.print([{ stream: "echo", text: echoOf(work) }]);
      if (work.kind === "cell") this.state.failure.value = null;
      this.events.announce({ type: "executing", work, tracker: this.tracker });
      if (this.state.phase.value !== "running") {
        this.state.status.value = "";
        this.state.alive.value = true;
        this.state.phase.value = "running";
      }
    }
    this.state.work.value = executions.all;
  }

  private receive(message: RunMessage): void {
    switch (message.type) {
      case "learned":
        if (this.live) this.owner.launcher.signatures.store(this.live.backend, message.signatures);
        break;
      case "output":
        this.events.print(message.pieces, message.skipped);
        break;
      case "cellEvents":
        for (const event of message.events) this.events.tellCell(this.focus, event, this.area);
        break;
      case "focus": {
        const [key, area] = message.key?.split(" ") ?? [];
        [this.focus, this.area] = key !== undefined && this.executions.knows(key) ? [key, area] : [];
        break;
      }
      case "answer":
        this.questions.receive(message);
        break;
      case "status":
        this.state.status.value = message.text;
        break;
      case "notice":
        if (this.state.notices.value.length < LIMITS.notices)
          this.state.notices.value = [...this.state.notices.value, message];
        break;
      case "prompt":
        this.state.prompting.value = true;
        break;
      case "mode":
        this.state.hasFrames.value = message.hasFrames;
        this.state.held.value = message.held;
        this.sendWork();
        break;
      case "meters":
        this.state.meters.value = message;
        break;
      case "outage":
        this.state.reconnecting.value = message.isDown;
        break;
      case "files":
        this.live?.project.take(message);
        break;
      case "keep":
        this.live?.project.keep(message);
        break;
      case "downloadWanted":
      case "prepared":
        this.events.announce(message);
        break;
      case "permit":
      case "downloadAsked":
        if (this.live) this.events.announce({ ...message, run: this.live.sandbox.id });
        break;
      case "lost":
        // Code that is running finds out for itself, and fails with the reason.
        if (this.executions.all.length === 0) this.owner.expire(message.reason);
        break;
      case "ended":
        this.finish(message);
        break;
      default:
        if (message.type === "branch")
          this.state.notices.value = this.state.notices.value.filter(({ isOfCode }) => isOfCode);
        this.tracker.receive(message);
        this.events.announce({
          type: "stage",
          message,
          ...(this.focus !== undefined && { key: this.focus }),
        });
    }
  }

  private finish(ended: Ended): void {
    const { execution, status, failure, connectionLost, stopped, wantsFrames } = ended;
    const work = this.executions.finish(execution, stopped ? "stopped" : status === 0 ? "ok" : "error");
    if (!work || this.isOver) return;
    if (connectionLost) {
      this.events.say("Your code is kept. Run starts afresh, on a new engine.");
      this.owner.abandon("failed", failure, "");
      return;
    }
    if (status !== 0 && !failure && !stopped) this.events.say(`The script exited with status ${status}.`);
    if (stopped) this.ending = "stopped";
    else if (work.kind === "cell" && work.mayRaise) this.ending = "finished";
    else if (work.kind !== "prompt") {
      this.ending = status === 0 ? "finished" : "failed";
      if (status !== 0 && work.kind !== "frames") this.executions.dropWaiting("prompt");
      if (failure) {
        this.state.failure.value = failure;
        this.events.announce({ type: "failed", failure });
      }
    }
    if (wantsFrames && !this.stopTimer && this.executions.all.length === 0)
      this.executions.add({ kind: "frames" });
    if (this.executions.all.length > 0) {
      this.sendWork();
      return;
    }

    const ending = this.stopTimer && this.ending === "finished" ? "stopped" : this.ending;
    this.ending = ending;
    clearTimeout(this.stopTimer);
    this.stopTimer = undefined;
    const rest = () => this.live && restRun(this.live.sandbox.id);
    if (work.kind === "entry") void rest();
    else this.restTimer = setTimeout(rest, NEXT_CELL_MS);
    const place = stopped && failure?.file ? `Stopped at ${placeOf(failure)}` : "";
    this.owner.rest(ending, ending === "failed" ? this.state.failure.value : null, place);
  }
}
