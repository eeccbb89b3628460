import Charts from "../../stage/charts/Charts.tsx";
import type { ChartSet } from "../../stage/charts/model.ts";
import { Modal } from "../../ui/Modal.tsx";
import "./compare.css";

/** The charts and the table, with more room than the stage has. */
export function RunsDialog({ charts, close }: { charts: ChartSet; close(): void }) {
  return (
    <Modal title="Compare runs" class="compare" onClose={close}>
      <div class="stage-panels canvas-pane compare-body">
        <div class="stage-panel">
          <Charts charts={charts} />
        </div>
      </div>
    </Modal>
  );
}
