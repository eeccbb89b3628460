// A run's life in the page: a spare sandbox and a fresh engine are joined, and both end together.

import type { Project } from "../projects/project.ts";
import type { Ended, Failure, RunMessage } from "../protocol.ts";
import {
  build,
  checkToken,
  createRun,
  deleteRun,
  health,
  runUrl,
  ServerError,
  stalePage,
} from "../server/api.ts";
import type { Stage } from "../stage/stage.ts";
import type { Store } from "../state/store.ts";
import { messageOf } from "../util.ts";
import { Runtime } from "./runtime.ts";
import type { Sandbox } from "./sandbox.ts";
import { Signatures } from "./signatures.ts";
import { Spares } from "./spares.ts";

interface Run {
  sandbox?: Sandbox;
}

export class Runs {
  private readonly runtime: Runtime;
  private readonly spares: Spares;
  private readonly signatures = new Signatures();
  private current: Run | undefined;

  constructor(
    private readonly store: Store,
    private readonly stage: Stage,
  ) {
    this.runtime = new Runtime(store);
    this.spares = new Spares(store, this.runtime);
    stage.onInput = (input) => this.current?.sandbox?.post({ type: "stage", input });
    stage.onWarning = (text) => this.say(text);
  }

  async warm(): Promise<void> {
    await this.spares.warm();
  }

  /** Ends any run in progress, and starts one of `project` when that is known. */
  async start(project: Promise<Project>): Promise<void> {
    this.release();
    const run: Run = {};
    this.current = run;
    this.store.dispatch({ type: "runRequested" });
    this.stage.reset();
    try {
      await this.launch(run, await project);
    } catch (error) {
      if (this.current !== run) return;
      if (error instanceof ServerError) this.store.notify(error.subject, error.message);
      this.fail(messageOf(error));
    }
  }

  stop(): void {
    if (this.current) this.end("stopped", null);
  }

  /** Answers the script's prompt, and echoes the line as a terminal does. */
  sendLine(line: string): void {
    this.store.dispatch({ type: "promptChanged", prompting: false });
    this.store.dispatch({ type: "printed", pieces: [{ stream: "stdout", text: line }], skipped: false });
    this.current?.sandbox?.post({ type: "typed", line });
  }

  private async launch(run: Run, project: Project): Promise<void> {
    // Bad news should not wait for a download, and neither should an engine.
    if (!this.runtime.isLoaded) {
      if ((await health()).build !== build) throw stalePage();
      await checkToken();
      await this.runtime.load();
    }
    if (this.current !== run) return;
    const sandbox = this.spares.take();
    run.sandbox = sandbox;

    const { ticket, backend } = await createRun(sandbox.id);
    if (this.current !== run) return deleteRun(sandbox.id);
    const [signatures, isReady] = await Promise.all([this.signatures.recall(backend), sandbox.ready]);
    if (this.current !== run) return;
    if (!isReady && sandbox.usesSnapshot) {
      void deleteRun(sandbox.id);
      return this.launch(run, project); // the runtime has dropped its snapshot by now
    }
    if (!isReady) throw await sandbox.broken;

    sandbox.onMessage = (message) => this.receive(backend, message);
    sandbox.broken.then((error) => this.current === run && this.fail(error.message));
    const { files, entry } = project;
    const stage = this.stage.opening();
    sandbox.post({ type: "start", files, entry, ticket, runUrl: runUrl(sandbox.id), signatures, stage });
    this.spares.refillSoon();
    this.store.dispatch({ type: "backendNamed", backend });
    this.store.dispatch({ type: "runStarted" });
  }

  private receive(backend: string, message: RunMessage): void {
    switch (message.type) {
      case "learned":
        this.signatures.keep(backend, message.signatures);
        break;
      case "output":
        this.store.dispatch({ type: "printed", pieces: message.pieces, skipped: message.skipped });
        break;
      case "status":
        this.store.dispatch({ type: "statusChanged", status: message.text });
        break;
      case "prompt":
        this.store.dispatch({ type: "promptChanged", prompting: true });
        break;
      case "ended":
        this.finish(message);
        break;
      default:
        this.stage.receive(message);
    }
  }

  private finish({ status, failure, connectionLost }: Ended): void {
    if (connectionLost) this.say("Your code is kept in this browser. Run starts afresh, on a new engine.");
    else if (status !== 0 && !failure) this.say(`The script exited with status ${status}.`);
    this.end(status === 0 ? "finished" : "failed", failure);
  }

  private fail(message: string): void {
    this.say(message);
    this.end("failed", { message, file: null, line: null });
  }

  private end(run: "finished" | "failed" | "stopped", failure: Failure | null): void {
    this.release();
    this.spares.refill();
    this.store.dispatch({ type: "runEnded", run, failure });
  }

  private release(): void {
    const sandbox = this.current?.sandbox;
    this.current = undefined;
    if (!sandbox) return;
    sandbox.dispose();
    void deleteRun(sandbox.id);
  }

  private say(text: string): void {
    this.store.dispatch({
      type: "printed",
      pieces: [{ stream: "notice", text: `${text}\n` }],
      skipped: false,
    });
  }
}
