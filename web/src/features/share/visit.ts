// What the address that this page was opened at asks for. The code that opens links is loaded only for one.

import type { ComponentChildren } from "preact";
import { pagePath } from "../../api/urls.ts";
import type { Playground } from "../../app/playground.ts";
import { useChanges, Watched } from "../../lib/watched.ts";
import { hasProjectInFragment, type LinkView, sharedId, viewInAddress } from "./address.ts";

export class Visit extends Watched {
  /** A share may have a recording to play, and Python then waits until it is wanted. */
  readonly mayReplay = sharedId() !== undefined;
  /** Takes the stage's place while there is a recording to play. */
  replay: ComponentChildren;

  private readonly arrival = { path: pagePath(), view: viewInAddress() };

  constructor(private readonly playground: Playground) {
    super();
    addEventListener("hashchange", () => {
      if (hasProjectInFragment()) playground.openByUser(async () => void (await this.open()));
    });
  }

  /** Opens the project that the address holds or names, and says whether there is one. It runs nothing. */
  async open(): Promise<boolean> {
    if (!hasProjectInFragment() && !sharedId()) return false;
    try {
      await (await import("./opening.tsx")).openLink(this.playground);
      return true;
    } finally {
      if (!this.replay) this.playground.wake();
    }
  }

  /** An example's link can name a file and control values too. */
  showExampleView(): void {
    const { path, view } = this.arrival;
    if (path.startsWith("examples/") && path === pagePath()) this.show(view);
  }

  show({ file, controls }: LinkView): void {
    if (file !== null) this.playground.store.dispatch({ type: "fileChosen", path: file });
    this.playground.stage.controls.preset(controls);
  }

  showReplay(replay: ComponentChildren): void {
    this.replay = replay;
    this.changed();
  }
}

export function ReplayOr({ visit, children }: { visit: Visit; children: ComponentChildren }) {
  useChanges(visit);
  return visit.replay ?? children;
}
