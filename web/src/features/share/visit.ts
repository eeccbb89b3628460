// What the address that this page was opened at asks for. The code that opens links is loaded only for one.

import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { pagePath } from "../../api/urls.ts";
import type { Feature } from "../feature.ts";
import { hasProjectInFragment, type LinkView, sharedId, viewInAddress } from "./address.ts";
import type { VisitNeeds } from "./opening.tsx";

export function visit(needs: VisitNeeds): Feature {
  const { workspace, stage, wake } = needs;
  const replay = signal<ComponentChildren>();
  const arrival = { path: pagePath(), view: viewInAddress() };

  function show({ file, controls }: LinkView): void {
    if (file !== null) workspace.state.showFile(file);
    stage.controls.preset(controls);
  }

  /** It runs nothing. */
  async function openAddress(): Promise<boolean> {
    if (!hasProjectInFragment() && !sharedId()) return false;
    try {
      await (await import("./opening.tsx")).openLink(needs, show, replay);
      return true;
    } finally {
      if (!replay.value) wake();
    }
  }

  addEventListener("hashchange", () => hasProjectInFragment() && workspace.tasks.open(openAddress));
  return {
    openAddress,
    stage: replay,
    // A share may have a recording to play.
    defersPython: sharedId() !== undefined,
    // An example's link can name a file and control values too.
    onArrival: () =>
      arrival.path.startsWith("examples/") && arrival.path === pagePath() && show(arrival.view),
  };
}
