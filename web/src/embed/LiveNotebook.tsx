// A notebook that an embed runs. Its cells cannot be edited here, and its outputs are kept nowhere.

import type { FunctionComponent } from "preact";
import { liveView } from "../features/notebook/live/CellStageView.tsx";
import { CellStages } from "../features/notebook/live/stages.ts";
import type { CellModel } from "../features/notebook/model/cell.ts";
import { Notebooks } from "../features/notebook/model/notebooks.ts";
import { usePaced } from "../lib/paced.ts";
import { resolver } from "../notebook/addresses.ts";
import { type CellSurroundings, CellView } from "../notebook/CellView.tsx";
import { macrosOf } from "../notebook/formulas.ts";
import { Gradually } from "../notebook/NotebookView.tsx";
import { Drafts } from "../projects/drafts.ts";
import type { Project } from "../projects/project.ts";
import { WorkspaceState } from "../projects/state.ts";
import type { ProjectFile } from "../protocol/sandbox.ts";
import type { Runs } from "../run/runs.ts";
import type { Stage } from "../stage/stage.ts";
import { Page } from "./Viewer.tsx";

export interface LiveNotebook {
  runAll(): void;
  View: FunctionComponent;
}

interface CellProps extends CellSurroundings {
  cell: CellModel;
  stages: CellStages;
  runs: Runs;
}

function LiveCell({ cell, stages, runs, ...around }: CellProps) {
  const outputs = usePaced(cell.outputs, runs.state.prompting);
  return (
    <CellView
      type={cell.type.value}
      source={cell.source.value}
      count={cell.state.value === "idle" ? cell.count.value : "*"}
      outputs={outputs}
      attachments={cell.attachments.value}
      metadata={cell.metadata.value}
      isStale={cell.isStale.value}
      custom={(output) => liveView({ stages, runs }, cell, output)}
      {...around}
    />
  );
}

export function liveNotebook(project: Project, path: string, runs: Runs, stage: Stage): LiveNotebook {
  const state = new WorkspaceState();
  state.open(project, "unedited");
  const editSince = (_seen: ProjectFile, edited: ProjectFile) =>
    state.change({ ...project, files: project.files.map((file) => (file.path === path ? edited : file)) });
  const notebooks = new Notebooks({ state, drafts: new Drafts(), editSince }, runs);
  const stages = new CellStages(stage, runs, notebooks);
  const opening = notebooks.open(path).opening.peek();
  if (!("document" in opening))
    throw new Error(`${path} cannot be run. ${"fault" in opening ? opening.fault : ""}`);
  const cells = opening.document.cells.peek();
  const macros = macrosOf(
    cells.filter(({ type }) => type.peek() === "markdown").map(({ source }) => source.peek()),
  );
  const resolve = resolver(() => project.files, path);
  const parts = cells.map((cell) => <LiveCell {...{ cell, macros, resolve, stages, runs }} />);
  return {
    runAll: () => notebooks.restartAndRunAll(opening.document),
    View: () => (
      <Page>
        <article class="nb-view" aria-label={path}>
          <Gradually parts={parts} />
        </article>
      </Page>
    ),
  };
}
