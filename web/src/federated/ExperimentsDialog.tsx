import { usePolled } from "../classroom/owner/polling.ts";
import type { Playground } from "../playground.ts";
import { counted, dateOf, Fault } from "../share/parts.tsx";
import { Modal } from "../views/dialogs/Modal.tsx";
import { Icon } from "../views/Icon.tsx";
import { ExperimentDetails } from "./ExperimentDetails.tsx";
import type { Summary } from "./following.ts";
import "../classroom/classroom.css";
import "./dialog.css";

export function ExperimentsDialog({ playground, id }: { playground: Playground; id: string | undefined }) {
  const show = (chosen?: string) => playground.showDialog({ name: "experiments", id: chosen });
  return (
    <Modal title="Experiments" class="sharing experiments" onClose={() => playground.showDialog(null)}>
      <div class="modal-body stack">
        {id ? (
          <ExperimentDetails key={id} id={id} playground={playground} onDeleted={() => show()} />
        ) : (
          <ExperimentList onChosen={show} />
        )}
      </div>
    </Modal>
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
