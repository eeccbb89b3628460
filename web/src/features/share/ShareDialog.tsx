import { useEffect, useState } from "preact/hooks";
import { dateOf } from "../../lib/format.ts";
import { useTask } from "../../lib/task.ts";
import { Button } from "../../ui/Button.tsx";
import { Empty } from "../../ui/Empty.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { Listing, Sheet } from "../../ui/Sheet.tsx";
import { LinkDetails } from "./LinkDetails.tsx";
import { fetchLinks, type MadeLink, madeLinks, mayPin } from "./links.ts";
import { NewLink, type ShareNeeds } from "./NewLink.tsx";

const NO_LINKS = (
  <Empty icon="link" title="No links yet">
    The links that you make in this browser are listed here, to copy again or to delete.
  </Empty>
);

export function ShareDialog({ close, ...needs }: ShareNeeds & { close(): void }) {
  const project = needs.workspace.project.value;
  const [shown, setShown] = useState<"new" | "list" | MadeLink>("new");
  const [canPin, setCanPin] = useState(false);
  useEffect(() => void mayPin().then(setCanPin, () => {}), []);
  const { isBusy, fault, attempt } = useTask();
  const rows = madeLinks().map((link) => ({
    key: link.id,
    title: link.title,
    detail: `${dateOf(link.created)} · ${link.hasRecording ? "Code and its run" : "Code"}`,
    choose: () => setShown(link),
  }));
  return (
    <Sheet title="Share" onClose={close}>
      <div class="segmented">
        <button type="button" aria-pressed={shown === "new"} onClick={() => setShown("new")}>
          New link
        </button>
        <button type="button" aria-pressed={shown !== "new"} onClick={() => setShown("list")}>
          Your links{rows.length > 0 && ` (${rows.length})`}
        </button>
      </div>
      {shown === "new" && project && (
        <NewLink {...needs} project={project} canPin={canPin} onMade={setShown} />
      )}
      {shown === "list" && (
        <>
          <Listing label="Your links" rows={rows} empty={NO_LINKS} />
          <Fault text={fault} />
          <div class="actions">
            <Button class="quiet" disabled={isBusy} onClick={() => attempt(() => fetchLinks())}>
              Add those from other sign-ins
            </Button>
          </div>
        </>
      )}
      {typeof shown === "object" && (
        <LinkDetails link={shown} canPin={canPin} onDeleted={() => setShown("list")} />
      )}
    </Sheet>
  );
}
