import type { Dialogs } from "../../ui/dialogs.tsx";
import type { Feature } from "../feature.ts";
import { type KeeperNeeds, RunsKeeper } from "./keeper.ts";

export function compare({ dialogs, ...needs }: KeeperNeeds & { dialogs: Dialogs }): Feature {
  const { workspace, stage } = needs;
  const { charts } = stage;
  const keeper = new RunsKeeper(needs);
  const RunsDialog = dialogs.lazy(async () => (await import("./RunsDialog.tsx")).RunsDialog);
  const CodeDialog = dialogs.lazy(async () => (await import("./CodeDialog.tsx")).CodeDialog);

  charts.runs.keeper = {
    load: (run) => keeper.shelf.load(run),
    edit: (run, edit) => keeper.shelf.edit(run, edit),
    remove: (runs) => keeper.shelf.remove(runs),
    showCode(run) {
      const from = dialogs.shown.value;
      const close = () => (from ? dialogs.show(from) : dialogs.close());
      dialogs.show(<CodeDialog {...{ run, charts, keeper, close }} />);
    },
    restore(run) {
      dialogs.close();
      workspace.tasks.perform(() => keeper.restore(run));
    },
  };

  function show(): void {
    charts.showsTable.value = true;
    dialogs.show(<RunsDialog charts={charts} close={dialogs.close} />);
  }

  return {
    get menuItem() {
      return charts.runs.all.length > 0
        ? { label: "Compare runs", icon: "chart" as const, act: show }
        : undefined;
    },
  };
}
