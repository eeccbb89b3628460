// Opens a link in the playground: its project as something borrowed, and its recording in the stage's place.

import type { Signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { messageOf } from "../../lib/errors.ts";
import { projectOf } from "../../projects/contents.ts";
import type { Transfers } from "../../projects/transfers.ts";
import type { Workspace } from "../../projects/workspace.ts";
import { Player } from "../../replay/player.ts";
import { readRecording } from "../../replay/read.ts";
import type { Runs } from "../../run/runs.ts";
import { emptyLog } from "../../stage/console.ts";
import type { Stage } from "../../stage/stage.ts";
import type { Notices } from "../../ui/notices.ts";
import { hasProjectInFragment, type LinkView, sharedId, viewInAddress } from "./address.ts";
import { getRecording, getShare, type Share } from "./api.ts";
import { projectInFragment } from "./fragment.ts";
import { ReplayPane, WaitingPane } from "./ReplayPane.tsx";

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

export async function openLink(
  needs: VisitNeeds,
  show: (view: LinkView) => void,
  pane: Signal<ComponentChildren>,
): Promise<void> {
  const id = hasProjectInFragment() ? undefined : sharedId();
  const share = id === undefined ? undefined : await getShare(id);
  const view = viewInAddress(share);
  await needs.workspace.openBorrowed(share ? projectOf(share) : await projectInFragment(location.hash));
  show(view);
  if (share?.recording) void replay(needs, share, pane);
}

/** The recording stays until a run is really going, so a reader who may not run here loses nothing by trying. */
async function replay(needs: VisitNeeds, share: Share, pane: Signal<ComponentChildren>): Promise<void> {
  const { workspace, notices, runs, stage } = needs;
  const { state } = runs;
  const opened = workspace.state.opened.value;
  let player: Player | undefined;
  let isOver = false;
  let pretendsReady = true;

  // Nothing is loading, and Run can be pressed.
  state.python.value = "ready";
  state.status.value = "This is a recording. Run starts the code itself";
  function wantPython(): void {
    if (pretendsReady) state.python.value = "fetching";
    pretendsReady = false;
  }

  const subscriptions = [
    workspace.state.opened.subscribe((count) => count !== opened && leave()),
    state.alive.subscribe((alive) => alive && leave()),
    runs.subscribe(({ type }) => {
      if (type !== "begun") return;
      wantPython();
      player?.pause();
      for (const { label, value } of player?.stage.controls.opening() ?? []) {
        stage.controls.preset({ [label]: value });
      }
    }),
  ];

  function leave(): void {
    isOver = true;
    for (const unsubscribe of subscriptions) unsubscribe();
    player?.pause();
    pane.value = undefined;
    wantPython();
    needs.wake();
  }

  pane.value = <WaitingPane />;
  try {
    const recording = await readRecording(await getRecording(share.id));
    if (isOver) return;
    const playing = new Player(recording);
    player = playing;
    let shown = emptyLog;
    subscriptions.push(
      playing.console.subscribe((log) => {
        if (log === shown || state.isActive) return;
        shown = log;
        state.console.value = log;
      }),
    );

    const download = () => workspace.tasks.perform(() => needs.transfers.exportZip());
    pane.value = (
      <ReplayPane
        player={playing}
        description={share.description}
        state={state}
        save={workspace.state.save}
        notices={notices}
        run={needs.run}
        download={download}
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
