import { usePolled } from "../../api/polling.ts";
import type { Session } from "../../api/session.ts";
import { counted, dateOf } from "../../lib/format.ts";
import { Empty } from "../../ui/Empty.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { Pager, usePages } from "../../ui/Pager.tsx";
import { Listing, Sheet } from "../../ui/Sheet.tsx";
import type { Summary } from "./api.ts";
import { ExperimentDetails } from "./ExperimentDetails.tsx";
import "./dialog.css";

const NO_EXPERIMENTS = (
  <Empty icon="people" title="No experiments yet">
    In one, several people train a model together. The gallery's Federated learning opens one.
  </Empty>
);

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
  const pages = usePages();
  const { answer, fault } = usePolled<Summary[]>(`experiments?${pages.query}`);
  if (!answer) return <Fault text={fault} />;
  const rows = answer.map(({ id, name, finished, expires }) => ({
    key: id,
    title: name,
    detail: counted(finished, "round") + (expires ? ` · kept until ${dateOf(expires)}` : ""),
    choose: () => onChosen(id),
  }));
  return (
    <>
      <Listing label="Your experiments" rows={rows} empty={NO_EXPERIMENTS} />
      <Pager pages={pages} shown={answer} />
    </>
  );
}
