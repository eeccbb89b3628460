// Opens a link in the playground: its project as something borrowed, and its recording in the stage's place.

import type { Playground } from "../../app/playground.ts";
import { messageOf } from "../../lib/errors.ts";
import { projectOf } from "../../projects/contents.ts";
import { Player } from "../../replay/player.ts";
import { readRecording } from "../../replay/read.ts";
import { isActive } from "../../run/state.ts";
import { hasProjectInFragment, sharedId, viewInAddress } from "./address.ts";
import { getRecording, getShare, type Share } from "./api.ts";
import { projectInFragment } from "./fragment.ts";
import { ReplayPane, WaitingPane } from "./ReplayPane.tsx";

export async function openLink(playground: Playground): Promise<void> {
  const id = hasProjectInFragment() ? undefined : sharedId();
  const share = id === undefined ? undefined : await getShare(id);
  const view = viewInAddress(share);
  await playground.workspace.openBorrowed(share ? projectOf(share) : await projectInFragment(location.hash));
  playground.visit.show(view);
  if (share?.recording) void replay(playground, share);
}

/** The recording stays until a run is really going, so a reader who may not run here loses nothing by trying. */
async function replay(playground: Playground, share: Share): Promise<void> {
  const { store, runs, visit, stage } = playground;
  const { opened } = store.state;
  let player: Player | undefined;
  let isOver = false;
  let pretendsReady = true;

  // Nothing is loading, and Run can be pressed.
  store.dispatch({ type: "pythonChanged", python: "ready" });
  store.dispatch({ type: "statusChanged", status: "This is a recording. Run starts the code itself" });
  function wantPython(): void {
    if (pretendsReady) store.dispatch({ type: "pythonChanged", python: "fetching" });
    pretendsReady = false;
  }

  const subscriptions = [
    store.subscribe((state) => (state.opened !== opened || state.run === "running") && leave()),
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
    visit.showReplay(undefined);
    wantPython();
    playground.wake();
  }

  visit.showReplay(<WaitingPane />);
  try {
    const recording = await readRecording(await getRecording(share.id));
    if (isOver) return;
    const playing = new Player(recording);
    player = playing;
    let shown = store.state.console;
    const showConsole = () => {
      if (playing.console.value === shown || isActive(store.state)) return;
      shown = playing.console.value;
      store.dispatch({ type: "consoleReplaced", console: shown });
    };
    subscriptions.push(playing.console.subscribe(showConsole));
    visit.showReplay(<ReplayPane player={playing} playground={playground} description={share.description} />);
    if (store.state.run === "none") playing.open();
  } catch (error) {
    if (isOver) return;
    store.dispatch({ type: "statusChanged", status: "" });
    store.notify("workspace", `${messageOf(error)} The code is here all the same.`);
    leave();
  }
}
