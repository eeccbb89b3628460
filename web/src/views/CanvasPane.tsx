import { useLayoutEffect, useRef } from "preact/hooks";
import type { State } from "../state/state.ts";
import { Figures } from "./Figures.tsx";
import { Icon } from "./Icon.tsx";
import type { ViewProps } from "./view.ts";

export function CanvasPane({ state, playground }: ViewProps) {
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const { canvas } = playground.painter;
    canvas.dataset.testid = "canvas";
    canvas.tabIndex = 0;
    canvas.role = "application";
    canvas.ariaLabel = "What the script draws";
    holder.current?.append(canvas);
  }, [playground]);

  return (
    <section class="pane canvas-pane" aria-label="Canvas" data-drawn={state.hasDrawing} data-run={state.run}>
      <div class="stage" ref={holder} />
      {state.figures.length > 0 && <Figures figures={state.figures} />}
      {!state.hasDrawing && state.figures.length === 0 && (
        <div class="stage-hint">
          {state.run === "starting" ? <span class="spinner" /> : <Icon name="chart" />}
          <p>{hint(state)}</p>
        </div>
      )}
    </section>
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
