// An embed's own run. It keeps nothing, and holds an engine only while its script runs where it can be seen.

import { type ReadonlySignal, signal } from "@preact/signals";
import type { ComponentChildren, FunctionComponent } from "preact";
import { checkToken, ServerError } from "../api/client.ts";
import { DownloadStrip } from "../features/downloads/DownloadStrip.tsx";
import { DownloadPermits } from "../features/downloads/permits.ts";
import { ExperimentStrip } from "../features/federated/ExperimentStrip.tsx";
import { Permits } from "../features/federated/permits.ts";
import type { LinkView } from "../features/share/address.ts";
import { getShare } from "../features/share/api.ts";
import { messageOf } from "../lib/errors.ts";
import { projectOf } from "../projects/contents.ts";
import type { Project } from "../projects/project.ts";
import { InputLine } from "../run/Prompt.tsx";
import { Runs } from "../run/runs.ts";
import { Stage } from "../stage/stage.ts";
import { Button } from "../ui/Button.tsx";
import type { LiveNotebook } from "./LiveNotebook.tsx";
import { Console, Output, useHasText, Viewer } from "./Viewer.tsx";

/** Scrolling past and back should not cost the reader their run. */
const UNSEEN_MS = 3000;
const NO_ACCESS =
  "This server runs code only for people whom its owner has let in, and an embed cannot see your access.";
const GAVE_BACK = "The run was ended while it was out of sight, so that others can use the server.";

interface ViewProps {
  title: string;
  link: ComponentChildren;
  hasRecording: boolean;
}

export interface Live {
  /** Until this is true, the embed keeps what it shows, with `Progress` in its bar. */
  isAdmitted: ReadonlySignal<boolean>;
  Progress: FunctionComponent;
  View: FunctionComponent<ViewProps>;
}

interface Exits {
  /** The embed should go back to its recording, for this reason if there is one. */
  onLeave(why: string): void;
  /** The run never got going. */
  onRefusal(why: string): void;
}

/** Made once, so that Python stays warm from one run to the next. */
let made: LiveRun | undefined;

/** Throws if this reader may not run. */
export async function startLive(
  id: string,
  notebook: string | undefined,
  controls: LinkView["controls"],
  exits: Exits,
): Promise<Live> {
  await checkToken().catch((error) => {
    throw new Error(refusalOf(error));
  });
  made ??= new LiveRun(projectOf(await getShare(id)));
  const live = made;
  if (notebook)
    live.notebook ??= (await import("./LiveNotebook.tsx")).liveNotebook(
      live.project,
      notebook,
      live.runs,
      live.stage,
    );
  live.enter(controls, exits);
  return {
    isAdmitted: live.isAdmitted,
    Progress: () => <Progress live={live} />,
    View: (props) => <LiveView {...props} live={live} />,
  };
}

function refusalOf(error: unknown): string {
  return error instanceof ServerError && error.subject === "token" ? NO_ACCESS : messageOf(error);
}

class LiveRun {
  readonly stage = new Stage();
  readonly runs = new Runs(this.stage, { current: () => this.project, saved: async () => this.project });
  readonly permits = new Permits(this.runs);
  readonly downloadPermits = new DownloadPermits(this.runs, () => true);
  /** It runs in place of the entry file. */
  notebook: LiveNotebook | undefined;
  readonly isAdmitted = signal(false);
  private exits: Exits | undefined;
  private isInView = true;
  private unseen: ReturnType<typeof setTimeout> | undefined;

  constructor(readonly project: Project) {
    // With no prompt here, nobody can use the variables of a script that has ended.
    this.runs.subscribe(({ type }) => type === "ended" && this.runs.end());
    this.runs.subscribe((event) => {
      if (event.type !== "withdrawn") return;
      if (event.error) this.exits?.onRefusal(refusalOf(event.error));
      else this.exits?.onLeave("");
    });
    this.runs.state.alive.subscribe((isAlive) => {
      if (isAlive) this.isAdmitted.value = true;
    });
    addEventListener("pagehide", () => this.runs.end());
    document.addEventListener("visibilitychange", () => this.watch());
    new IntersectionObserver((seen) => {
      this.isInView = seen.at(-1)?.isIntersecting ?? true;
      this.watch();
    }).observe(document.body);
  }

  enter(controls: LinkView["controls"], exits: Exits): void {
    this.exits = exits;
    this.isAdmitted.value = false;
    this.runs.isTentative = true;
    this.stage.clear();
    this.stage.controls.preset(controls);
    this.run();
  }

  run(): void {
    if (this.notebook) this.notebook.runAll();
    else this.runs.start();
    this.watch();
  }

  leave(why: string): void {
    this.runs.end();
    this.exits?.onLeave(why);
  }

  private watch(): void {
    clearTimeout(this.unseen);
    if (this.isInView && !document.hidden) return;
    this.unseen = setTimeout(() => this.runs.state.isActive && this.leave(GAVE_BACK), UNSEEN_MS);
  }
}

function Progress({ live, children }: { live: LiveRun; children?: ComponentChildren }) {
  const { state } = live.runs;
  const { word, isActive: isGoing } = state;
  const starting = state.python.value === "ready" ? "Starting an engine…" : "Starting Python…";
  const status = state.reconnecting.value ? "Reconnecting…" : state.status.value;
  const detail = state.failure.value?.message || status || (word === "loading" ? starting : "");
  return (
    <>
      <span class="embed-state" data-testid="state" data-state={word} role="status">
        {word}
      </span>
      <span class="embed-detail clipped faint" title={detail}>
        {detail || state.backend.value}
      </span>
      {children}
      <Button
        class={isGoing ? "" : "primary"}
        icon={isGoing ? "stop" : "play"}
        data-testid={isGoing ? "stop" : "run"}
        onClick={() => (isGoing ? live.runs.end() : live.run())}
      >
        {isGoing ? "Stop" : "Run again"}
      </Button>
    </>
  );
}

function LiveView({ live, title, link, hasRecording }: ViewProps & { live: LiveRun }) {
  const { state } = live.runs;
  const hasText = useHasText(state.console);
  const bar = (
    <Progress live={live}>
      {hasRecording && (
        <Button class="quiet" onClick={() => live.leave("")}>
          Recording
        </Button>
      )}
    </Progress>
  );
  return (
    <Viewer title={title} link={link} bar={bar}>
      <ExperimentStrip permits={live.permits} />
      <DownloadStrip permits={live.downloadPermits} />
      {live.notebook ? (
        <>
          <live.notebook.View />
          {hasText && <Console source={state.console} phase={state.work} />}
        </>
      ) : (
        <Output
          stage={live.stage}
          source={state.console}
          phase={state.work}
          isLive={state.phase.value === "running"}
        />
      )}
      {state.prompting.value && <InputLine onLine={(line) => live.runs.sendLine(line)} />}
    </Viewer>
  );
}
