import { useEffect, useState } from "preact/hooks";
import { dateOf } from "../../lib/format.ts";
import { Icon } from "../../ui/Icon.tsx";
import { Sheet } from "../../ui/Sheet.tsx";
import { LinkDetails, termOf } from "./LinkDetails.tsx";
import { type MadeLink, madeLinks, mayPin } from "./links.ts";
import type { ShareNeeds } from "./NewLink.tsx";
import { NewLink } from "./NewLink.tsx";

export function ShareDialog({ close, ...needs }: ShareNeeds & { close(): void }) {
  const project = needs.workspace.project.value;
  const [shown, setShown] = useState<"new" | "list" | MadeLink>("new");
  const [canPin, setCanPin] = useState(false);
  useEffect(() => void mayPin().then(setCanPin, () => {}), []);
  const links = madeLinks();
  return (
    <Sheet title="Share" onClose={close}>
      <div class="segmented">
        <button type="button" aria-pressed={shown === "new"} onClick={() => setShown("new")}>
          New link
        </button>
        <button type="button" aria-pressed={shown !== "new"} onClick={() => setShown("list")}>
          Your links{links.length > 0 && ` (${links.length})`}
        </button>
      </div>
      {shown === "new" && project && (
        <NewLink {...needs} project={project} canPin={canPin} onMade={setShown} />
      )}
      {shown === "list" && <LinkList links={links} onChosen={setShown} />}
      {typeof shown === "object" && (
        <LinkDetails link={shown} canPin={canPin} onChanged={(link) => setShown(link ?? "list")} />
      )}
    </Sheet>
  );
}

function LinkList({ links, onChosen }: { links: MadeLink[]; onChosen(link: MadeLink): void }) {
  if (links.length === 0) {
    return (
      <div class="empty">
        <Icon name="link" />
        <strong>No links yet</strong>
        <p>The links that you make in this browser are listed here, to copy again or to delete.</p>
      </div>
    );
  }
  return (
    <ul class="listing" aria-label="Your links">
      {links.map((link) => (
        <li key={link.id}>
          <button type="button" onClick={() => onChosen(link)}>
            <strong class="clipped">{link.title}</strong>
            <small>
              {dateOf(link.created)} · {link.hasRecording ? "Code and its run" : "Code"} · {termOf(link)}
            </small>
          </button>
        </li>
      ))}
    </ul>
  );
}
