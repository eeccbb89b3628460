import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useChanges } from "../lib/watched.ts";
import { ControlPanel } from "./controls/ControlPanel.tsx";
import { Panels } from "./Panels.tsx";
import type { Stage } from "./stage.ts";
import "./stage.css";

interface Props {
  stage: Stage;
  /** A script is there to hear input. */
  isLive: boolean;
  /** Leaves out the charts, the figures and the inspector. */
  withoutPanels?: boolean;
  /** Shown while the stage is empty. */
  children?: ComponentChildren;
}

export function StagePane({ stage, isLive, withoutPanels, children }: Props) {
  useChanges(stage);
  const [isEnlarged, setEnlarged] = useState(false);
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const { canvas } = stage.painter;
    canvas.dataset.testid = "canvas";
    canvas.tabIndex = 0;
    canvas.role = "application";
    canvas.ariaLabel = "What the script draws";
    holder.current?.append(canvas);
  }, [stage]);

  const { hasDrawing, painter } = stage;
  const hasControls = stage.controls.shown.length > 0;
  const hasPanels = !withoutPanels && stage.panels.length > 0;
  const isEmpty = !(hasDrawing || hasControls || hasPanels);
  const hasCanvas = isEmpty || (hasDrawing && !(hasPanels && isEnlarged));
  return (
    <section class="pane canvas-pane" aria-label="Stage" data-drawn={hasDrawing} data-live={isLive}>
      <div
        class="stage-grid"
        data-canvas={hasCanvas}
        data-controls={hasControls}
        data-panels={hasPanels}
        style={{ "--width": String(painter.width), "--height": String(painter.height) }}
      >
        <div class="stage" ref={holder} hidden={!hasCanvas} />
        {hasControls && <ControlPanel controls={stage.controls} isLive={isLive} />}
        {hasPanels && (
          <Panels stage={stage} isEnlarged={hasDrawing ? isEnlarged : undefined} setEnlarged={setEnlarged} />
        )}
      </div>
      {isEmpty && <div class="stage-hint">{children}</div>}
    </section>
  );
}
