import type { Session } from "../../api/session.ts";
import { BORROWED } from "../../projects/project.ts";
import type { WorkspaceState } from "../../projects/state.ts";
import type { Runs } from "../../run/runs.ts";
import type { Dialogs } from "../../ui/dialogs.tsx";
import type { Feature } from "../feature.ts";
import { DownloadStrip } from "./DownloadStrip.tsx";
import { DownloadPermits } from "./permits.ts";
import { Requests } from "./Requests.tsx";

interface Needs {
  dialogs: Dialogs;
  session: Session;
  workspace: WorkspaceState;
  runs: Runs;
}

export function downloads({ dialogs, session, workspace, runs }: Needs): Feature {
  const permits = new DownloadPermits(runs, () => workspace.project.value?.origin === BORROWED);
  workspace.opened.subscribe(() => permits.forget());

  const DownloadsDialog = dialogs.lazy(async () => (await import("./DownloadsDialog.tsx")).DownloadsDialog);
  const show = () => dialogs.show(<DownloadsDialog isOwner={session.isOwner} close={dialogs.close} />);
  return {
    bar: (
      <>
        <DownloadStrip permits={permits} onDetails={show} />
        <Requests session={session} dialogs={dialogs} onReview={show} />
      </>
    ),
    menuItem: { label: "Downloads", icon: "download", act: show },
  };
}
