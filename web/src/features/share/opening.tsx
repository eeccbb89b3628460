// Opens a link in the playground: its project as something borrowed, and its recording in the stage's place. A
// recording and a notebook's outputs are there to be looked at, so Python is not fetched for them.

import type { Signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { messageOf } from "../../lib/errors.ts";
import { projectOf } from "../../projects/contents.ts";
import { isNotebook } from "../../projects/paths.ts";
import type { Transfers } from "../../projects/transfers.ts";
import type { Workspace } from "../../projects/workspace.ts";
import { liveValues } from "../../replay/controls.ts";
import { Player } from "../../replay/player.ts";
import { readRecording } from "../../replay/read.ts";
import type { Runs } from "../../run/runs.ts";
import { emptyLog } from "../../stage/console.ts";
import type { Stage } from "../../stage/stage.ts";
import type { Notices } from "../../ui/notices.ts";
import { hasProjectInFragment, type LinkView, sharedId, viewInAddress } from "./address.ts";
import { getRecording, getShare, type Share } from "./api.ts";
import { projectInFragment } from "./fragment.ts";
import { NotebookBar } from "./NotebookBar.tsx";
import { type LiveProps, ReplayPane, WaitingPane } from "./ReplayPane.tsx";

export interface VisitNeeds {
  workspace: Workspace;
  transfers: Transfers;
  notices: Notices;
  runs: Runs;
  stage: Stage;
  /** As the Run button does. */
  run(): void;
  /** Starts to fetch Python. */
  wake(): void;
}

type Slot = Signal<ComponentChildren>;

export async function openLink(
  needs: VisitNeeds,
  show: (view: LinkView) => void,
  { pane, bar }: { pane: Slot; bar: Slot },
): Promise<void> {
  const id = hasProjectInFragment() ? undefined : sharedId();
  const share = id === undefined ? undefined : await getShare(id);
  const view = viewInAddress(share);
  await needs.workspace.openBorrowed(share ? projectOf(share) : await projectInFragment(location.hash));
  show(view);
  if (share?.recording) void replay(needs, share, view, pane);
  else if (isNotebook(needs.workspace.state.tabs.value.activePath)) {
    untilLive(needs, "Python starts when you run a cell", () => (bar.value = undefined));
    bar.value = <NotebookBar {...liveProps(needs, share?.description ?? "")} />;
  }
}

function liveProps({ workspace, transfers, runs, notices, run }: VisitNeeds, description: string): LiveProps {
  const download = () => workspace.tasks.perform(() => transfers.exportZip());
  return { description, state: runs.state, notices, run, download };
}

/**
 * Calls `onLeave` when a run is really going, so a reader who may not run here loses nothing by trying, or when
 * another project is opened. Gives the function that leaves at once.
 */
function untilLive({ workspace, runs, wake }: VisitNeeds, status: string, onLeave: () => void): () => void {
  const { state } = runs;
  const opened = workspace.state.opened.value;
  // A link that comes later in a visit finds Python on its way.
  let pretendsReady = opened === 1;

  runs.isTentative = true;
  // Nothing is loading, and Run can be pressed.
  if (pretendsReady) state.python.value = "ready";
  state.status.value = status;
  function takeBack(wasRefused: boolean): void {
    state.status.value = status;
    if (!wasRefused) wake();
    else if (opened === 1 && ["fetching", "broken"].includes(state.python.value)) {
      state.python.value = "ready";
      pretendsReady = true;
    }
  }
  function wantPython(): void {
    if (pretendsReady) state.python.value = "fetching";
    pretendsReady = false;
  }

  const subscriptions = [
    workspace.state.opened.subscribe((count) => count !== opened && leave()),
    state.alive.subscribe((alive) => alive && leave()),
    runs.subscribe((event) => {
      if (event.type === "begun") wantPython();
      else if (event.type === "withdrawn") takeBack(event.error !== undefined);
    }),
  ];
  function leave(): void {
    for (const unsubscribe of subscriptions) unsubscribe();
    runs.isTentative = false;
    onLeave();
    wantPython();
    wake();
  }
  return leave;
}

async function replay(needs: VisitNeeds, share: Share, view: LinkView, pane: Slot): Promise<void> {
  const { workspace, notices, runs, stage } = needs;
  const { state } = runs;
  let player: Player | undefined;
  let isOver = false;

  const subscriptions = [
    runs.subscribe(({ type }) => {
      if (type !== "begun" || !player) return;
      player.pause();
      stage.controls.forgetChoices();
      stage.controls.preset(liveValues(player, view.controls));
    }),
  ];
  const leave = untilLive(needs, "This is a recording. Run starts the code itself", () => {
    isOver = true;
    for (const unsubscribe of subscriptions) unsubscribe();
    player?.pause();
    pane.value = undefined;
  });

  pane.value = <WaitingPane />;
  try {
    const recording = await readRecording(await getRecording(share.id));
    if (isOver) return;
    const playing = new Player(recording);
    player = playing;
    let shown = emptyLog;
    subscriptions.push(
      playing.console.subscribe((log) => {
        if (log === shown) return;
        shown = log;
        state.console.value = log;
      }),
    );

    pane.value = (
      <ReplayPane
        player={playing}
        linked={view.controls}
        save={workspace.state.save}
        {...liveProps(needs, share.description)}
      />
    );
    if (state.phase.value === "none") playing.open();
  } catch (error) {
    if (isOver) return;
    state.status.value = "";
    notices.show("workspace", `${messageOf(error)} The code is here all the same.`);
    leave();
  }
}
