import { DropTarget } from "../projects/files/DropTarget.tsx";
import type { Incoming } from "../projects/incoming.ts";
import { Banners } from "./Banners.tsx";
import { Panes, ViewSwitch } from "./Panes.tsx";
import type { ShellProps } from "./playground.ts";
import { StatusBar } from "./StatusBar.tsx";
import { Toasts } from "./Toasts.tsx";
import { Toolbar } from "./Toolbar.tsx";

export function App({ playground }: ShellProps) {
  const { workspace, transfers, runs, dialogs, features } = playground;

  function drop(files: Promise<Incoming[]>, folder: string | null): void {
    dialogs.close();
    workspace.tasks.perform(() => (folder === null ? transfers.take(files) : transfers.add(files, folder)));
  }

  return (
    <div class="app" data-view={playground.view.value}>
      <Toolbar playground={playground} />
      {features.map(({ bar }) => bar)}
      <Banners playground={playground} />
      <Panes playground={playground} />
      <ViewSwitch playground={playground} />
      <StatusBar state={runs.state} workspace={workspace} />
      <Toasts playground={playground} />
      <DropTarget onDrop={drop} />
      {dialogs.shown.value}
      {features.map(({ overlay }) => overlay)}
    </div>
  );
}
