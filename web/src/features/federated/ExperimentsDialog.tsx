import { usePolled } from "../../api/polling.ts";
import type { Session } from "../../api/session.ts";
import { counted, dateOf } from "../../lib/format.ts";
import { Fault } from "../../ui/Fault.tsx";
import { Icon } from "../../ui/Icon.tsx";
import { Sheet } from "../../ui/Sheet.tsx";
import type { Summary } from "./api.ts";
import { ExperimentDetails } from "./ExperimentDetails.tsx";
import "./dialog.css";

interface Props {
  id: string | undefined;
  session: Session;
  /** Shows an experiment, or else the list. */
  show(id?: string): void;
  close(): void;
}

export function ExperimentsDialog({ id, session, show, close }: Props) {
  return (
    <Sheet title="Experiments" class="experiments" onClose={close}>
      {id ? (
        <ExperimentDetails key={id} id={id} isOwner={session.isOwner} onDeleted={() => show()} />
      ) : (
        <ExperimentList onChosen={show} />
      )}
    </Sheet>
  );
}

function ExperimentList({ onChosen }: { onChosen(id: string): void }) {
  const { answer, fault } = usePolled<Summary[]>("experiments");
  if (!answer) return <Fault text={fault} />;
  if (answer.length === 0) {
    return (
      <div class="empty">
        <Icon name="people" />
        <strong>No experiments yet</strong>
        <p>In one, several people train a model together. The gallery's Federated learning opens one.</p>
      </div>
    );
  }
  return (
    <ul class="listing" aria-label="Your experiments">
      {answer.map(({ id, name, finished, expires }) => (
        <li key={id}>
          <button type="button" onClick={() => onChosen(id)}>
            <strong class="clipped">{name}</strong>
            <small>
              {counted(finished, "round")} · kept until {dateOf(expires)}
            </small>
          </button>
        </li>
      ))}
    </ul>
  );
}
