import { useEffect } from "preact/hooks";
import { isNotebook } from "../../projects/paths.ts";
import { newProject } from "../../projects/project.ts";
import type { Workspace } from "../../projects/workspace.ts";
import type { Runs } from "../../run/runs.ts";
import type { Stage } from "../../stage/stage.ts";
import type { Dialogs } from "../../ui/dialogs.tsx";
import { lazy } from "../../ui/lazy.tsx";
import type { Feature } from "../feature.ts";
import { CellStages } from "./live/stages.ts";
import type { Notebooks } from "./model/notebooks.ts";
import type { NotebookProps } from "./Notebook.tsx";

const Notebook = lazy<NotebookProps>(
  async () => (await import("./Notebook.tsx")).Notebook,
  ({ showAsText }) => void showAsText(),
);

export function notebook({
  dialogs,
  workspace,
  runs,
  stage,
  notebooks,
}: {
  dialogs: Dialogs;
  workspace: Workspace;
  runs: Runs;
  stage: Stage;
  notebooks: Notebooks;
}): Feature {
  const stages = new CellStages(stage, runs, notebooks);

  function start(): void {
    const path = "notebook.ipynb";
    dialogs.close();
    workspace.tasks.open(() =>
      workspace.openNew(newProject({ name: "Untitled", entry: path, files: [{ path, content: "" }] })),
    );
  }

  return {
    claimRun: () => notebooks.runShown(),
    starter: { label: "New notebook", icon: "rows", act: start },
    fileView: {
      isFor: isNotebook,
      isDocument: true,
      View: (props) => {
        useEffect(() => runs.expectNotebook(), []);
        return <Notebook {...props} {...{ workspace, runs, notebooks, stages }} />;
      },
    },
  };
}
