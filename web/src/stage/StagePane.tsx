import type { ComponentChildren } from "preact";
import { useLayoutEffect, useReducer, useRef } from "preact/hooks";
import { Figures } from "./Figures.tsx";
import type { Stage } from "./stage.ts";
import "./stage.css";

interface Props {
  stage: Stage;
  /** A script is there to hear input. */
  isLive: boolean;
  /** Shown while the stage is empty. */
  children?: ComponentChildren;
}

export function StagePane({ stage, isLive, children }: Props) {
  const [, redraw] = useReducer((count: number) => count + 1, 0);
  useLayoutEffect(() => stage.subscribe(() => redraw(undefined)), [stage]);
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const { canvas } = stage.painter;
    canvas.dataset.testid = "canvas";
    canvas.tabIndex = 0;
    canvas.role = "application";
    canvas.ariaLabel = "What the script draws";
    holder.current?.append(canvas);
  }, [stage]);

  return (
    <section class="pane canvas-pane" aria-label="Canvas" data-drawn={stage.hasDrawing} data-live={isLive}>
      <div class="stage" ref={holder} />
      {stage.figures.length > 0 && <Figures figures={stage.figures} />}
      {!stage.hasDrawing && stage.figures.length === 0 && <div class="stage-hint">{children}</div>}
    </section>
  );
}
