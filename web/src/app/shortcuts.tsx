// The keys that work everywhere on the page.

import { Gallery } from "./Gallery.tsx";
import { Help } from "./Help.tsx";
import type { Playground } from "./playground.ts";

export function listenForShortcuts(playground: Playground): void {
  const { workspace, runs, dialogs } = playground;
  const actions: Record<string, () => void> = {
    "Mod+enter": () => playground.run(),
    "Mod+Shift+enter": () => playground.stop(),
    f8: () => (runs.state.paused.value ? runs.resume() : runs.pause()),
    "Shift+f8": () => runs.stepFrame(),
    "Mod+o": () => dialogs.show(<Gallery playground={playground} />),
    f1: () => dialogs.show(<Help onClose={dialogs.close} />),
    // Every change is saved already. This keeps the habit from opening the browser's own dialog.
    "Mod+s": () => workspace.tasks.perform(() => workspace.saved()),
  };

  function onKey(event: KeyboardEvent): void {
    const { ctrlKey, metaKey, shiftKey, altKey, key = "" } = event;
    const name = `${ctrlKey || metaKey ? "Mod+" : ""}${shiftKey ? "Shift+" : ""}${key.toLowerCase()}`;
    const action = actions[name];
    if (!action || altKey || dialogs.shown.value) return;
    if (name === "Mod+enter" && playground.showsDocument) return;
    event.preventDefault();
    event.stopPropagation(); // the editor would insert a line
    if (!event.repeat) action();
  }
  addEventListener("keydown", onKey, true);
}
