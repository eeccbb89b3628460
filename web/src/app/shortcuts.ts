// The keys that work everywhere on the page, and the list of all keys that the help shows.

import type { Playground } from "./playground.ts";

export const MODIFIER = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl";

export const SHORTCUTS: Record<string, [keys: string, effect: string][]> = {
  Anywhere: [
    [`${MODIFIER}+Enter`, "Run"],
    [`${MODIFIER}+Shift+Enter`, "Stop"],
    ["F8", "Pause, or go on"],
    ["Shift+F8", "Run a single frame"],
    [`${MODIFIER}+O`, "Open the gallery"],
    ["F1", "Show this help"],
  ],
  "In the editor": [
    ["Shift+Enter", "Run the cell, and go on"],
    ["Alt+Enter", "Run the cell, and stay"],
    ["Ctrl+Space", "Complete a name"],
    [`${MODIFIER}+F`, "Find and replace"],
    [`${MODIFIER}+/`, "Comment lines"],
    [`${MODIFIER}+Z`, "Undo"],
    ["Esc Tab", "Leave the editor"],
  ],
  "Among the files": [
    ["↑ ↓", "Go to another"],
    ["← →", "Close or open a folder"],
    ["F2", "Rename or move"],
    ["Delete", "Delete"],
  ],
};

export function listenForShortcuts(playground: Playground): () => void {
  const { runs, store } = playground;
  const actions: Record<string, () => void> = {
    "Mod+enter": () => playground.run(),
    "Mod+Shift+enter": () => playground.stop(),
    f8: () => (store.state.paused ? runs.resume() : runs.pause()),
    "Shift+f8": () => runs.stepFrame(),
    "Mod+o": () => playground.showDialog({ name: "gallery" }),
    f1: () => playground.showDialog({ name: "help" }),
    // Every change is saved already. This keeps the habit from opening the browser's own dialog.
    "Mod+s": () => playground.perform(async () => void (await playground.workspace.saved())),
  };

  function onKey(event: KeyboardEvent): void {
    const { ctrlKey, metaKey, shiftKey, altKey, key = "" } = event;
    const action =
      actions[`${ctrlKey || metaKey ? "Mod+" : ""}${shiftKey ? "Shift+" : ""}${key.toLowerCase()}`];
    if (!action || altKey || store.state.dialog) return;
    event.preventDefault();
    event.stopPropagation(); // the editor would insert a line
    if (!event.repeat) action();
  }
  addEventListener("keydown", onKey, true);
  return () => removeEventListener("keydown", onKey, true);
}
