import { StagePane } from "../stage/StagePane.tsx";
import { Icon } from "../ui/Icon.tsx";
import type { State } from "./state.ts";
import type { ViewProps } from "./view.ts";

export function CanvasPane({ state, playground }: ViewProps) {
  return (
    <StagePane stage={playground.stage} isLive={state.run === "running"}>
      {state.run === "starting" ? <span class="spinner" /> : <Icon name="chart" />}
      <p>{hint(state)}</p>
    </StagePane>
  );
}

function hint({ run, python }: State) {
  if (run === "starting") return python === "ready" ? "Starting an engine…" : "Starting Python…";
  if (run === "none") return "Press Run. Drawings appear here.";
  return (
    <>
      Nothing has been drawn. Scripts draw with <code>import ui</code> or Matplotlib.
    </>
  );
}
