import { useLayoutEffect, useState } from "preact/hooks";
import { DropTarget } from "../projects/files/DropTarget.tsx";
import type { Incoming } from "../projects/incoming.ts";
import { Banners } from "./Banners.tsx";
import { Panes, type View, ViewSwitch } from "./Panes.tsx";
import type { ShellProps } from "./playground.ts";
import { StatusBar } from "./StatusBar.tsx";
import { listenForShortcuts } from "./shortcuts.tsx";
import { Toasts } from "./Toasts.tsx";
import { Toolbar } from "./Toolbar.tsx";

export function App({ playground }: ShellProps) {
  const { workspace, transfers, runs, dialogs, features } = playground;
  const [view, setView] = useState<View>("all");
  useLayoutEffect(() => listenForShortcuts(playground), [playground]);

  // An error or a question must not go unseen behind a view that hides the editor or the console.
  const [reveal, prompting] = [workspace.state.reveal.value, runs.state.prompting.value];
  useLayoutEffect(() => {
    if (reveal || prompting) setView("all");
  }, [reveal, prompting]);

  function drop(files: Promise<Incoming[]>, folder: string | null): void {
    dialogs.close();
    workspace.tasks.perform(() => (folder === null ? transfers.take(files) : transfers.add(files, folder)));
  }

  return (
    <div class="app" data-view={view}>
      <Toolbar playground={playground} view={view} setView={setView} />
      {features.map(({ bar }) => bar)}
      <Banners playground={playground} />
      <Panes playground={playground} view={view} setView={setView} />
      <ViewSwitch view={view} setView={setView} />
      <StatusBar state={runs.state} workspace={workspace} />
      <Toasts playground={playground} />
      <DropTarget onDrop={drop} />
      {dialogs.shown.value}
      {features.map(({ overlay }) => overlay)}
    </div>
  );
}
