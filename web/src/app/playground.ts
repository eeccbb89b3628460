// Joins the page's parts, and is what views call to make something happen.

import { health, listExamples, ServerError } from "../api/client.ts";
import { followOtherTabs, setToken, takeTokenFromAddress } from "../api/token.ts";
import { pagePath } from "../api/urls.ts";
import { Classroom } from "../features/classroom/classroom.ts";
import { Permits } from "../features/federated/permits.ts";
import { Visit } from "../features/share/visit.ts";
import { messageOf } from "../lib/errors.ts";
import { readStored, writeStored } from "../lib/storage.ts";
import { fromInput } from "../projects/incoming.ts";
import { type Place, placeToOpen } from "../projects/place.ts";
import { storeLeftovers } from "../projects/saver.ts";
import { Cancelled, Transfers } from "../projects/transfers.ts";
import { Workspace } from "../projects/workspace.ts";
import { Recorder } from "../replay/recorder.ts";
import { Runs } from "../run/runs.ts";
import { Stage } from "../stage/stage.ts";
import type { Dialog } from "./state.ts";
import { Store } from "./store.ts";

export class Playground {
  readonly store = new Store();
  readonly stage = new Stage();
  readonly runs: Runs = new Runs(this.store, this.stage, () => this.workspace);
  readonly workspace = new Workspace(this.store, () => {
    this.runs.end();
    this.stage.clear();
  });
  readonly transfers = new Transfers(this.store, this.workspace);
  readonly recorder = new Recorder(this.store, this.runs, this.stage);
  readonly permits = new Permits(this.store, this.runs);
  readonly visit: Visit = new Visit(this);
  readonly classroom: Classroom = new Classroom(this);

  /** Openings happen one after another, in the order asked for, and Run waits its turn behind them. */
  private turn: Promise<unknown> = Promise.resolve();
  private userHasActed = false;
  private isAwake = false;
  private readonly cameToFrontPage = pagePath() === "";

  start(): void {
    this.classroom.start();
    takeTokenFromAddress();
    addEventListener("hashchange", () => takeTokenFromAddress() && this.connect());
    followOtherTabs(() => this.connect());
    addEventListener("pagehide", () => this.runs.end());

    this.inTurn(() => storeLeftovers().catch(() => {}));
    this.inTurn(() => this.workspace.listProjects());
    this.inTurn(() => this.openFirst());
    this.inTurn(async () => this.visit.showExampleView());
    if (!this.visit.mayReplay) this.wake();
  }

  /** Gets ready to run. A page that plays a recording does so only when the reader goes on to something else. */
  wake(): void {
    if (this.isAwake) return;
    this.isAwake = true;
    this.runs.warm().catch((error) => this.report(error));
    void this.connect();
  }

  run(): void {
    this.userHasActed = true;
    // Opening a project stops the run before it, so a run begins only when the openings are done.
    this.inTurn(async () => void this.runs.start(this.workspace.saved()));
  }

  stop(): void {
    this.userHasActed = true;
    this.runs.stop();
  }

  open(place: Place): void {
    this.openByUser(() => this.workspace.open(place));
  }

  openFiles(files: readonly File[]): void {
    this.openByUser(() => this.transfers.open(fromInput(files)));
  }

  openBlank(): void {
    this.openByUser(() => this.workspace.openBlank());
  }

  /** Does what the user asked of the workspace, after whatever was asked before, and shows why if it fails. */
  perform(task: () => Promise<void> | void): void {
    this.userHasActed = true;
    this.store.dispatch({ type: "noticeDismissed", subject: "workspace" });
    this.inTurn(async () => task());
  }

  showDialog(dialog: Dialog | null): void {
    this.store.dispatch({ type: "dialogShown", dialog });
  }

  deleteProject(id: string): void {
    this.inTurn(() => this.workspace.delete(id));
  }

  useToken(text: string): void {
    if (!this.classroom.takeJoinLink(text)) setToken(text);
    void this.connect();
  }

  /** Called at the start, and again with each new token. */
  async connect(): Promise<void> {
    this.store.dispatch({ type: "noticeDismissed", subject: "token" });
    if (this.classroom.isJoining) return;
    try {
      const [{ backend, fallback }] = await Promise.all([health(), this.classroom.identify()]);
      this.store.dispatch({ type: "backendNamed", backend });
      if (fallback) this.store.notify("device", fallback);
      this.inTurn(async () => this.welcome());
    } catch (error) {
      this.report(error);
    }
  }

  private async openFirst(): Promise<void> {
    const wanted = placeToOpen();
    const examples = await listExamples().catch(() => []);
    this.store.dispatch({ type: "examplesListed", examples });
    if (await this.visit.open().catch((error) => this.report(error))) return;
    for (const place of [wanted, examples[0] && { example: examples[0].name }]) {
      try {
        if (place) return await this.workspace.open(place);
      } catch (error) {
        this.report(error);
      }
    }
    await this.workspace.openBlank();
  }

  /** The only code that starts without a click: the server's own example, unedited, on a first visit. */
  private welcome(): void {
    const isFirstVisit = this.cameToFrontPage && !readStored("localStorage", "welcomed");
    if (!isFirstVisit || this.userHasActed || !this.store.state.project?.example) return;
    writeStored("localStorage", "welcomed", true);
    void this.runs.start(this.workspace.saved());
  }

  /** As `perform`, for a task that may open another project. */
  openByUser(open: () => Promise<void>): void {
    this.store.dispatch({ type: "openingChanged", by: 1 });
    this.perform(() => open().finally(() => this.store.dispatch({ type: "openingChanged", by: -1 })));
  }

  private inTurn(task: () => Promise<void>): void {
    this.turn = this.turn.then(task).catch((error) => this.report(error));
  }

  private report(error: unknown): void {
    if (error instanceof Cancelled) return;
    this.store.notify(error instanceof ServerError ? error.subject : "workspace", messageOf(error));
  }
}
