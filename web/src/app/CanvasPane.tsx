import type { PythonPhase, RunPhase, RunState } from "../run/state.ts";
import { StagePane } from "../stage/StagePane.tsx";
import type { Stage } from "../stage/stage.ts";
import { Icon } from "../ui/Icon.tsx";

export function CanvasPane({ stage, state }: { stage: Stage; state: RunState }) {
  const phase = state.phase.value;
  return (
    <StagePane stage={stage} isLive={phase === "running"}>
      {phase === "starting" ? <span class="spinner" /> : <Icon name="chart" />}
      <p>{hint(phase, state.python.value)}</p>
    </StagePane>
  );
}

function hint(phase: RunPhase, python: PythonPhase) {
  if (phase === "starting") return python === "ready" ? "Starting an engine…" : "Starting Python…";
  if (phase === "none") return "Press Run. Drawings appear here.";
  return (
    <>
      Nothing has been drawn. Scripts draw with <code>import ui</code> or Matplotlib.
    </>
  );
}
