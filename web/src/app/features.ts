// The one place that names the page's features. Their buttons and bars appear in this order.

import { classroom } from "../features/classroom/feature.tsx";
import { compare } from "../features/compare/feature.tsx";
import { downloads } from "../features/downloads/feature.tsx";
import type { Feature } from "../features/feature.ts";
import { federated } from "../features/federated/feature.tsx";
import { github } from "../features/github/feature.tsx";
import { history } from "../features/history/feature.tsx";
import { jobs } from "../features/jobs/feature.tsx";
import { markdown } from "../features/markdown/feature.tsx";
import { notebook } from "../features/notebook/feature.tsx";
import { Notebooks } from "../features/notebook/model/notebooks.ts";
import { share } from "../features/share/feature.tsx";
import { visit } from "../features/share/visit.ts";
import { storage } from "../features/storage/feature.tsx";
import { tables } from "../features/tables/feature.tsx";
import type { Playground } from "./playground.ts";

export function featuresOf(playground: Playground): Feature[] {
  const { dialogs, notices, session, workspace, transfers, runs, stage, recorder, run, wake, connect } =
    playground;
  const lastRun = { run: runs.state, stage, recorder };
  const notebooks = new Notebooks(workspace, runs);
  const cellsBeside = (key: string) =>
    notebooks
      .find(key)
      ?.document.cells.peek()
      .map((cell) => cell.key);
  return [
    notebook({ dialogs, workspace, runs, stage, notebooks }),
    markdown({ dialogs, workspace: workspace.state }),
    history({ dialogs, workspace }),
    compare({ dialogs, notices, session, workspace, runs, stage, cellsBeside }),
    github({ dialogs, workspace, transfers }),
    tables({ dialogs, workspace, transfers }),
    classroom({
      session,
      workspace,
      connect,
      endRun: () => runs.end(),
      reportMissing: dialogs.reportMissing,
      ...lastRun,
    }),
    jobs({ dialogs, workspace, transfers, runs }),
    share({ dialogs, workspace: workspace.state, ...lastRun }),
    visit({ notices, workspace, transfers, runs, stage, run, wake }),
    federated({ dialogs, session, workspace: workspace.state, runs }),
    storage({ dialogs, session, workspace }),
    downloads({ dialogs, session, workspace: workspace.state, runs }),
  ];
}
