import { Modal } from "../../../ui/Modal.tsx";
import type { Classroom } from "../classroom.ts";
import { Activity } from "./Activity.tsx";
import { LinkList } from "./LinkList.tsx";
import { LinkView } from "./LinkView.tsx";
import { NewLink } from "./NewLink.tsx";
import { People } from "./People.tsx";
import { Runs } from "./Runs.tsx";

const TABS = {
  lessons: "Lessons",
  links: "Join links",
  people: "People",
  runs: "Runs",
  activity: "Activity",
};

export function OwnerPage({ view, classroom }: { view: string; classroom: Classroom }) {
  const [tab, detail] = view.split("/");
  const { isOwner } = classroom.session;

  function content() {
    if (tab === "people") return <People />;
    if (tab === "runs") return <Runs />;
    if (tab === "activity") return <Activity />;
    if (detail === "new") return <NewLink classroom={classroom} isLesson={tab === "lessons"} />;
    if (detail) return <LinkView key={detail} classroom={classroom} id={detail} />;
    return <LinkList classroom={classroom} lessons={tab === "lessons"} />;
  }

  return (
    <Modal
      title="Class"
      class={`classroom ${isOwner ? "class-page" : "narrow"}`}
      onClose={() => classroom.show(undefined)}
    >
      {isOwner && (
        <nav class="segmented class-tabs" aria-label="Class">
          {Object.entries(TABS).map(([name, label]) => (
            <button
              key={name}
              type="button"
              aria-pressed={name === tab}
              onClick={() => classroom.showOwner(name)}
            >
              {label}
            </button>
          ))}
        </nav>
      )}
      <div class="modal-body class-body">
        {isOwner ? (
          content()
        ) : (
          <p>This page is the owner's. Open the link that “torchyard serve” printed first.</p>
        )}
      </div>
    </Modal>
  );
}
