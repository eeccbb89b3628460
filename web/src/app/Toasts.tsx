// What floats over the page's foot: a wait's progress, and the way back from a deletion.

import { Button } from "../ui/Button.tsx";
import { IconButton } from "../ui/IconButton.tsx";
import { ProgressBar } from "../ui/ProgressBar.tsx";
import type { ShellProps } from "./playground.ts";

export function Toasts({ playground: { workspace, transfers, dialogs } }: ShellProps) {
  const { state, tasks } = workspace;
  const [undo, progress] = [state.undo.value, transfers.progress.value];
  return (
    <div class="toasts" role="status">
      {undo && (
        <div class="toast">
          <span class="clipped">{undo}</span>
          <Button class="small" icon="undo" onClick={() => tasks.perform(() => workspace.undo())}>
            Undo
          </Button>
          <IconButton icon="close" label="Dismiss" onClick={() => (state.undo.value = null)} />
        </div>
      )}
      {(progress || tasks.opening.value > 0) && !dialogs.shown.value && (
        <div class="toast late">
          <ProgressBar label={progress?.label ?? "Opening"} fraction={progress?.fraction ?? null} />
          {progress && <IconButton icon="close" label="Cancel" onClick={() => transfers.cancel()} />}
        </div>
      )}
    </div>
  );
}
