// A wait that may be long, and the way out of it. Nothing else ends Python while its code is running.

import type { Runs } from "../run/runs.ts";
import { Button } from "../ui/Button.tsx";

const RECONNECTING =
  "The connection to the server was lost. Your run waits there, and goes on as soon as the server can be reached.";
const STOPPING =
  "Still stopping: Python is waiting for a long operation, or has not heeded Stop. Wait to keep your variables.";

export function RunBanner({ runs }: { runs: Runs }) {
  const { reconnecting, slowToStop } = runs.state;
  if (!reconnecting.value && !slowToStop.value) return null;
  return (
    <div class="strip notice" role="alert">
      <p>{reconnecting.value ? RECONNECTING : STOPPING}</p>
      <Button data-testid="end-python" onClick={() => runs.endPython()}>
        End Python and lose its variables
      </Button>
    </div>
  );
}
