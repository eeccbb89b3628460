// Joins the page's core: the workspace, its runs and the stage. It knows features only as a list.

import { effect, signal } from "@preact/signals";
import { type ExampleSummary, health, listExamples, serverGone } from "../api/client.ts";
import { Session } from "../api/session.ts";
import { takeLinkFromAddress } from "../api/token.ts";
import { pagePath } from "../api/urls.ts";
import type { Feature } from "../features/feature.ts";
import { readStored, writeStored } from "../lib/storage.ts";
import { fromInput } from "../projects/incoming.ts";
import { type Place, placeToOpen } from "../projects/place.ts";
import type { ProjectSummary } from "../projects/project.ts";
import { isOffline } from "../projects/sync/news.ts";
import { Transfers } from "../projects/transfers.ts";
import { Workspace } from "../projects/workspace.ts";
import { Recorder } from "../replay/recorder.ts";
import type { RunEvent } from "../run/events.ts";
import type { Launcher } from "../run/launch.ts";
import type { ProjectSource } from "../run/project.ts";
import { Runs } from "../run/runs.ts";
import { Stage } from "../stage/stage.ts";
import { Dialogs } from "../ui/dialogs.tsx";
import { Notices } from "../ui/notices.ts";

const RECONNECT_MS = 5000;

/** What a script tried to download, and the file in which it will look for it next time. */
export interface BlockedDownload {
  url: string;
  path: string;
}

/** Which panes have the screen. A desktop has "all" and "output". */
export type View = "all" | "files" | "code" | "output";

export class Playground {
  readonly notices = new Notices();
  readonly dialogs = new Dialogs(() => this.notices.show("stale", serverGone().message));
  readonly session = new Session();
  readonly stage = new Stage();
  readonly workspace: Workspace = new Workspace(this.session, this.notices, () => {
    this.runs.end();
    this.stage.clear();
  });
  readonly transfers = new Transfers(
    this.workspace,
    (file) => this.features.some((each) => each.claimFile?.(file)),
    (address) => this.features.map((each) => each.openerOf?.(address)).find(Boolean),
  );
  readonly runs: Runs;
  readonly recorder: Recorder;
  readonly examples = signal<readonly ExampleSummary[]>([]);
  readonly blocked = signal<BlockedDownload | null>(null);
  readonly view = signal<View>("all");
  features: readonly Feature[] = [];

  private readonly tasks = this.workspace.tasks;
  private readonly cameToFrontPage = pagePath() === "";
  private isAwake = false;
  private reconnecting: ReturnType<typeof setTimeout> | undefined;

  constructor(launcher: Launcher) {
    const source: ProjectSource = {
      current: () => this.workspace.state.project.value,
      saved: () => this.workspace.saved(),
      store: {
        id: () => this.transfers.uploadsTo,
        stored: () => this.workspace.stored(),
        full: this.workspace.full,
      },
    };
    this.runs = new Runs(this.stage, source, launcher);
    this.recorder = new Recorder(this.workspace.state, this.runs, this.stage);
  }

  /** The file that is shown has its outputs in it, as a notebook does. */
  get showsDocument(): boolean {
    const { activePath } = this.workspace.state.tabs.value;
    return this.features.some(({ fileView }) => fileView?.isDocument && fileView.isFor(activePath));
  }

  start(features: readonly Feature[]): void {
    this.features = features;
    this.session.keepers.push(this.transfers);
    this.session.start(this.connect);
    const arrival = takeLinkFromAddress();
    if (arrival) this.session.takeLink(arrival).catch((error) => this.tasks.report(error));
    addEventListener("hashchange", () => {
      const link = takeLinkFromAddress();
      if (link) this.useToken(link);
    });
    addEventListener("pagehide", () => this.runs.end());
    this.runs.subscribe((event) => this.follow(event));
    this.workspace.state.opened.subscribe(() => {
      this.runs.state.clear("none");
      this.blocked.value = null;
    });
    // A dialog may share, hand in or compare the files.
    this.dialogs.shown.subscribe(() => this.workspace.drafts.flush());
    // An error or a question must not go unseen behind a view that hides the editor or the console.
    effect(() => {
      const [reveal, prompting] = [this.workspace.state.reveal.value, this.runs.state.prompting.value];
      if (reveal || prompting) this.view.value = "all";
    });

    this.tasks.enqueue(() => this.openFirst());
    for (const feature of features) this.tasks.enqueue(() => feature.onArrival?.());
    if (!features.some(({ defersPython }) => defersPython)) this.wake();
  }

  /** Gets ready to run. A page that plays a recording does so only when the reader goes on to something else. */
  readonly wake = (): void => {
    if (this.isAwake) return;
    this.isAwake = true;
    this.runs.warm().catch((error) => this.tasks.report(error));
    void this.connect();
  };

  readonly run = (): void => {
    this.tasks.userHasActed = true;
    // Opening a project stops the run before it, so a run begins only when the openings are done.
    this.tasks.enqueue(() => this.begin());
  };

  stop(): void {
    this.tasks.userHasActed = true;
    this.runs.stop();
  }

  open(place: Place): void {
    this.tasks.open(() => this.workspace.open(place));
  }

  openFiles(files: readonly File[]): void {
    this.tasks.open(() => this.transfers.open(fromInput(files)));
  }

  /** Of the open project, unless another is named. */
  exportZip(id?: string): void {
    this.tasks.perform(() => this.transfers.exportZip(id));
  }

  askToDelete({ id, name }: Pick<ProjectSummary, "id" | "name">): void {
    if (confirm(`Delete “${name}” for good?`)) this.tasks.enqueue(() => this.workspace.delete(id));
  }

  useToken(text: string): void {
    if (!this.features.some((each) => each.claimLink?.(text)))
      this.session.takeLink(text).catch((error) => this.tasks.report(error));
    void this.connect();
  }

  /** Called at the start, and again with each new token. */
  readonly connect = async (): Promise<void> => {
    this.notices.dismiss("token");
    if (this.features.some((each) => each.isSigningIn?.())) return;
    try {
      const [{ backend, fallback }] = await Promise.all([health(), this.session.identify()]);
      this.runs.state.backend.value = backend;
      if (fallback) this.notices.show("device", fallback);
      this.tasks.enqueue(() => this.welcome());
    } catch (error) {
      this.tasks.report(error);
      if (isOffline(error)) this.awaitServer();
    }
  };

  private async begin(): Promise<void> {
    for (const feature of this.features) if (await feature.claimRun?.()) return;
    this.runs.start();
  }

  /** The page has started from its cache, and takes up the rest when the server answers. */
  private awaitServer(): void {
    clearTimeout(this.reconnecting);
    this.reconnecting = setTimeout(async () => {
      const examples = await listExamples().catch(() => undefined);
      if (!examples) return this.awaitServer();
      this.examples.value = examples;
      this.notices.dismiss("server");
      await this.connect();
    }, RECONNECT_MS);
  }

  /** What a run's news means for the project and the notices. */
  private follow(event: RunEvent): void {
    const { workspace } = this;
    switch (event.type) {
      case "begun":
        this.notices.dismiss("server", "output", "fetched");
        this.blocked.value = null;
        workspace.state.reveal.value = null;
        break;
      case "files":
        workspace.receiveFiles(event.written, event.removed);
        break;
      case "downloadWanted":
        // The first one stands until it is answered: a script cannot swap the address under the user's click.
        this.blocked.value ??= event;
        break;
      case "refused":
      case "withdrawn":
        if (event.error) this.tasks.report(event.error);
        break;
      case "failed":
      case "ended": {
        const { file, line, cell = null } = event.failure ?? {};
        // A notebook shows its own errors, under their cells.
        if (file && line && !this.showsDocument) workspace.state.showLine({ path: file, line, cell });
        else workspace.state.reveal.value = null;
      }
    }
  }

  private async openFirst(): Promise<void> {
    const [examples] = await Promise.all([listExamples().catch(() => []), this.workspace.library.ready()]);
    const wanted = placeToOpen(this.session.person.value?.id);
    this.examples.value = examples;
    for (const feature of this.features) {
      if (await feature.openAddress?.().catch((error) => this.tasks.report(error))) return;
    }
    for (const place of [wanted, examples[0] && { example: examples[0].name }]) {
      try {
        if (place && "example" in place) return await this.workspace.open(place);
        // The project that was last open may have been deleted since, here or anywhere.
        if (place && (await this.workspace.openKept(place.project))) return;
      } catch (error) {
        this.tasks.report(error);
      }
    }
    await this.workspace.openBlank();
  }

  /** The only code that starts without a click: the server's own example, unedited, on a first visit. */
  private welcome(): void {
    const isFirstVisit = this.cameToFrontPage && !readStored("localStorage", "welcomed");
    if (!isFirstVisit || this.tasks.userHasActed || !this.workspace.state.project.value?.example) return;
    writeStored("localStorage", "welcomed", true);
    this.runs.start();
  }
}

/** The shell's views are given the whole playground. Nothing outside app/ is. */
export interface ShellProps {
  playground: Playground;
}
