// What floats over the page's foot: a wait's progress, and the way back from a deletion.

import { Icon } from "../ui/Icon.tsx";
import { IconButton } from "../ui/IconButton.tsx";
import { ProgressBar } from "../ui/ProgressBar.tsx";
import type { ViewProps } from "./view.ts";

export function Toasts({ state: { progress, opening, undo, dialog }, playground }: ViewProps) {
  const { workspace, transfers, store } = playground;
  return (
    <div class="toasts" role="status">
      {undo && (
        <div class="toast">
          <span class="clipped">{undo}</span>
          <button
            type="button"
            class="button small"
            onClick={() => playground.perform(() => workspace.undo())}
          >
            <Icon name="undo" />
            Undo
          </button>
          <IconButton
            icon="close"
            label="Dismiss"
            onClick={() => store.dispatch({ type: "undoOffered", text: null })}
          />
        </div>
      )}
      {(progress || opening > 0) && !dialog && (
        <div class="toast late">
          <ProgressBar label={progress?.label ?? "Opening"} fraction={progress?.fraction ?? null} />
          {progress && <IconButton icon="close" label="Cancel" onClick={() => transfers.cancel()} />}
        </div>
      )}
    </div>
  );
}
