// What the address that this page was opened at asks for. The code that opens links is loaded only for one.

import { signal } from "@preact/signals";
import { type ComponentChildren, h } from "preact";
import { pagePath } from "../../api/urls.ts";
import type { Feature } from "../feature.ts";
import { defersPython, hasProjectInFragment, type LinkView, sharedId, viewInAddress } from "./address.ts";
import type { VisitNeeds } from "./opening.tsx";

export function visit(needs: VisitNeeds): Feature {
  const { workspace, stage, wake } = needs;
  const replay = signal<ComponentChildren>();
  const bar = signal<ComponentChildren>();
  const arrival = { path: pagePath(), view: viewInAddress() };

  function show({ file, controls }: LinkView): void {
    if (file !== null) workspace.state.showFile(file);
    stage.controls.preset(controls);
  }

  /** It runs nothing. */
  async function openAddress(): Promise<boolean> {
    if (!hasProjectInFragment() && !sharedId()) return false;
    try {
      await (await import("./opening.tsx")).openLink(needs, show, { pane: replay, bar });
      return true;
    } finally {
      if (!replay.value && !bar.value) wake();
    }
  }

  addEventListener("hashchange", () => hasProjectInFragment() && workspace.tasks.open(openAddress));
  return {
    openAddress,
    stage: replay,
    bar: h(() => bar.value, {}),
    defersPython: defersPython(),
    // An example's link can name a file and control values too.
    onArrival: () =>
      arrival.path.startsWith("examples/") && arrival.path === pagePath() && show(arrival.view),
  };
}
