import type { Workspace } from "../../projects/workspace.ts";
import type { Runs } from "../../run/runs.ts";
import { lazy } from "../../ui/lazy.tsx";
import type { Feature } from "../feature.ts";
import { Notebooks } from "./model/notebooks.ts";
import type { NotebookProps } from "./Notebook.tsx";

const Notebook = lazy<NotebookProps>(
  async () => (await import("./Notebook.tsx")).Notebook,
  ({ showAsText }) => void showAsText(),
);

export function notebook(needs: { workspace: Workspace; runs: Runs }): Feature {
  const notebooks = new Notebooks(needs.workspace, needs.runs);
  return {
    claimRun: () => notebooks.runShown(),
    fileView: {
      isFor: (path) => path.toLowerCase().endsWith(".ipynb"),
      View: (props) => <Notebook {...props} {...needs} />,
    },
  };
}
