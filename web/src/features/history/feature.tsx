import type { Workspace } from "../../projects/workspace.ts";
import type { Dialogs } from "../../ui/dialogs.tsx";
import type { Feature } from "../feature.ts";

export function history({ dialogs, workspace }: { dialogs: Dialogs; workspace: Workspace }): Feature {
  const Dialog = dialogs.lazy(async () => (await import("./HistoryDialog.tsx")).HistoryDialog);
  return {
    get menuItem() {
      const synced = workspace.library.synced.value;
      if (!synced || !workspace.isOnServer || workspace.state.save.value === "unedited") return undefined;
      const remote = synced.remote(workspace.project.id);
      const act = () => dialogs.show(<Dialog workspace={workspace} remote={remote} close={dialogs.close} />);
      return { label: "History", icon: "clock" as const, act };
    },
  };
}
