import type { Session } from "../../api/session.ts";
import type { WorkspaceState } from "../../projects/state.ts";
import type { Runs } from "../../run/runs.ts";
import type { Dialogs } from "../../ui/dialogs.tsx";
import type { Feature } from "../feature.ts";
import { ExperimentStrip } from "./ExperimentStrip.tsx";
import { Permits } from "./permits.ts";

interface Needs {
  dialogs: Dialogs;
  session: Session;
  workspace: WorkspaceState;
  runs: Runs;
}

export function federated({ dialogs, session, workspace, runs }: Needs): Feature {
  const permits = new Permits(runs);
  workspace.opened.subscribe(() => permits.forget());

  const ExperimentsDialog = dialogs.lazy(
    async () => (await import("./ExperimentsDialog.tsx")).ExperimentsDialog,
  );
  const show = (id?: string) =>
    dialogs.show(<ExperimentsDialog id={id} session={session} show={show} close={dialogs.close} />);
  return {
    bar: <ExperimentStrip permits={permits} onDetails={show} />,
    menuItem: { label: "Experiments", icon: "people", act: () => show() },
  };
}
