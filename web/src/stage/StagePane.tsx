import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { ControlPanel } from "./controls/ControlPanel.tsx";
import { HistoryBar } from "./history/HistoryBar.tsx";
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
  const [isEnlarged, setEnlarged] = useState(false);
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => holder.current?.append(stage.painter.canvas), [stage]);

  const hasDrawing = stage.hasDrawing.value;
  const hasControls = stage.hasControls.value;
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
        style={{ "--width": String(stage.width.value), "--height": String(stage.height.value) }}
      >
        <div class="stage" ref={holder} hidden={!hasCanvas} />
        <div class="stage-rest">
          {hasControls && <ControlPanel controls={stage.controls} isLive={isLive} />}
          {hasPanels && (
            <Panels
              stage={stage}
              isEnlarged={hasDrawing ? isEnlarged : undefined}
              setEnlarged={setEnlarged}
            />
          )}
        </div>
      </div>
      <HistoryBar timeline={stage.timeline} />
      {isEmpty && <div class="stage-hint">{children}</div>}
    </section>
  );
}
