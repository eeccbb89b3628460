import { useLayoutEffect, useRef } from "preact/hooks";
import type { Output } from "../../../protocol/cells.ts";
import type { Runs } from "../../../run/runs.ts";
import { ControlPanel } from "../../../stage/controls/ControlPanel.tsx";
import type { ControlSet } from "../../../stage/controls/model.ts";
import { HistoryBar } from "../../../stage/history/HistoryBar.tsx";
import { Panels } from "../../../stage/Panels.tsx";
import type { Stage } from "../../../stage/stage.ts";
import type { CellModel } from "../model/cell.ts";
import type { CellStage, CellStages } from "./stages.ts";
import "../../../stage/stage.css";
import "./live.css";

interface Props {
  live: CellStage;
  controls: ControlSet;
  state: Runs["state"];
}

/** What to draw in place of an output, if it is the picture of a stage that is still there. */
export function liveView(
  { stages, runs }: { stages: CellStages; runs: Runs },
  cell: CellModel,
  output: Output,
) {
  const live = stages.behind(cell, output);
  return live && <CellStageView live={live} controls={stages.whole.controls} state={runs.state} />;
}

function CellStageView({ live: { stage, controls: shown, isAlive }, controls, state }: Props) {
  const { panels } = stage;
  const charts = panels.length === 1 ? stage.charts.shown.value.length : 0;
  return (
    <section class="cell-stage canvas-pane" aria-label="The cell's stage" data-testid="cell-stage">
      {shown.value.length > 0 && <ControlPanel controls={controls} shown={shown.value} isLive />}
      <div class="cell-stage-parts" style={{ "--charts": String(charts) }} data-charts={charts > 0}>
        {stage.hasDrawing.value && <Canvas stage={stage} isBusy={state.phase.value === "running"} />}
        {panels.length > 0 && <Panels stage={stage} isEnlarged={undefined} setEnlarged={() => {}} />}
      </div>
      {isAlive.value && <HistoryBar timeline={stage.timeline} />}
    </section>
  );
}

function Canvas({ stage, isBusy }: { stage: Stage; isBusy: boolean }) {
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => holder.current?.append(stage.painter.canvas), [stage]);
  const size = { "--width": String(stage.width.value), "--height": String(stage.height.value) };
  return <div class="cell-canvas" ref={holder} style={size} data-live={isBusy} />;
}
