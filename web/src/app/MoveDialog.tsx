// Asks which of the projects that only this browser has are the user's, and moves those to the server.

import { useState } from "preact/hooks";
import { counted, dateOf } from "../lib/format.ts";
import { useTask } from "../lib/task.ts";
import { Button } from "../ui/Button.tsx";
import { Fault } from "../ui/Fault.tsx";
import { Check } from "../ui/fields.tsx";
import { Sheet } from "../ui/Sheet.tsx";
import type { ShellProps } from "./playground.ts";

export function MoveDialog({ playground: { workspace, dialogs } }: ShellProps) {
  const { isBusy, fault, attempt } = useTask();
  const [ticked, setTicked] = useState<readonly string[]>([]);
  const all = workspace.library.inBrowser.value;
  const chosen = all.map(({ id }) => id).filter((id) => ticked.includes(id));

  function finish(): void {
    workspace.library.declineMoving();
    dialogs.close();
  }

  return (
    <Sheet title="Move projects to the server" class="narrow" onClose={dialogs.close}>
      <p>
        Only this browser has these projects. Those that you move are yours on any computer, and leave this
        browser when you sign out. On a shared computer some may be another person's, so choose only your own.
      </p>
      {all.length > 1 && (
        <Check
          label="All of them are mine"
          checked={chosen.length === all.length}
          onChange={(isTicked) => setTicked(isTicked ? all.map(({ id }) => id) : [])}
        />
      )}
      {all.map(({ id, name, savedAt }) => (
        <Check
          key={id}
          label={name}
          checked={chosen.includes(id)}
          onChange={(isTicked) =>
            setTicked(isTicked ? [...chosen, id] : chosen.filter((each) => each !== id))
          }
        >
          Last changed {dateOf(savedAt)}
        </Check>
      ))}
      <Fault text={fault && `${fault} What is listed here is still in this browser.`} />
      <div class="actions">
        <Button class="quiet" onClick={finish}>
          Not now
        </Button>
        <Button
          class="primary"
          disabled={isBusy || chosen.length === 0}
          onClick={() => attempt(() => workspace.moveToServer(chosen).then(finish))}
        >
          {isBusy ? "Moving…" : `Move ${counted(chosen.length, "project")}`}
        </Button>
      </div>
    </Sheet>
  );
}
