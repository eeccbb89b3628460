// Above a notebook that came by a link, until it is run.

import { Button } from "../../ui/Button.tsx";
import { type LiveProps, Refusal } from "./ReplayPane.tsx";

export function NotebookBar({ description, state, notices, run, download }: LiveProps) {
  return (
    <section class="replay-bar notebook-bar" aria-label="Shared notebook">
      <p class="spacer">
        {description} <span class="faint">These outputs were saved with the notebook.</span>
      </p>
      <Button class="primary" data-testid="go-live" disabled={state.isActive} onClick={run}>
        {state.isActive ? "Starting…" : "Run it live"}
      </Button>
      <Refusal state={state} notices={notices} download={download} />
    </section>
  );
}
