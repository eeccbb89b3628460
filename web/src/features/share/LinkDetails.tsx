import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { serverUrl } from "../../api/urls.ts";
import { bytesOfBlob } from "../../lib/bytes.ts";
import { messageOf } from "../../lib/errors.ts";
import { dateOf } from "../../lib/format.ts";
import { useTask } from "../../lib/task.ts";
import { projectOf, withNotebooksAsText } from "../../projects/contents.ts";
import { Button } from "../../ui/Button.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { Check, CopyField } from "../../ui/fields.tsx";
import { notebookOf } from "./address.ts";
import { getRecording, getShare, getSummary, type ShareSummary, shareUrl } from "./api.ts";
import { deleteLink, type MadeLink, pinLink } from "./links.ts";
import { downloadSite } from "./site.ts";

interface Props {
  link: MadeLink;
  canPin: boolean;
  onDeleted(): void;
}

export function LinkDetails({ link, canPin, onDeleted }: Props) {
  const [isBare, setBare] = useState(false);
  const { attempt, isBusy, fault } = useTask();
  const root = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => root.current?.querySelector("button")?.focus(), []);
  // Only the server knows the term, which its owner may change at any time.
  const [share, setShare] = useState<ShareSummary>();
  const [absence, setAbsence] = useState("");
  useEffect(() => void getSummary(link.id).then(setShare, (error) => setAbsence(messageOf(error))), []);

  const notebook = share && notebookOf(share.entry, share.open);

  async function remove(): Promise<void> {
    if (!confirm(`Delete the link to “${link.title}”? It stops working for everyone, and so do its embeds.`))
      return;
    await deleteLink(link);
    onDeleted();
  }

  async function exportSite(): Promise<void> {
    const [whole, recording] = await Promise.all([
      getShare(link.id),
      link.hasRecording ? getRecording(link.id).then(bytesOfBlob) : undefined,
    ]);
    await downloadSite(
      await withNotebooksAsText(projectOf(whole)),
      recording,
      notebookOf(whole.entry, whole.open),
    );
  }

  return (
    <div class="stack sheet-details" ref={root}>
      <div class="listed">
        <strong class="clipped">{link.title}</strong>
        <small>
          {share && `${termOf(share)}. `}What it shows never changes: after an edit, make a new link.
        </small>
      </div>
      <CopyField label="Link" text={shareUrl(link.id)} isPrimary />
      <CopyField label="Embed code" text={embedCode(link, isBare)} rows={3} />
      {(link.hasRecording || !notebook) && (
        <Check label="Embed just the canvas and controls" checked={isBare} onChange={setBare} />
      )}
      <Fault text={fault || absence} />
      <div class="actions">
        <Button class="danger" icon="trash" disabled={isBusy} onClick={() => attempt(remove)}>
          Delete
        </Button>
        <span class="spacer" />
        {(link.hasRecording || notebook) && (
          <Button icon="download" disabled={isBusy} onClick={() => attempt(exportSite)}>
            Export as static files
          </Button>
        )}
        {canPin && share && (
          <Button
            disabled={isBusy}
            onClick={() => attempt(async () => setShare(await pinLink(link, !share.pinned)))}
          >
            {share.pinned ? "Unpin" : "Pin against expiry"}
          </Button>
        )}
        <a class="button" href={shareUrl(link.id)} target="_blank" rel="noopener">
          Open
        </a>
      </div>
    </div>
  );
}

function termOf({ expires, pinned }: ShareSummary): string {
  return pinned ? "Pinned" : `Kept until ${expires ? dateOf(expires) : "you delete it"}`;
}

/** The browser writes the markup, so a title cannot break out of it. */
function embedCode({ id, title }: MadeLink, isBare: boolean): string {
  const frame = document.createElement("template").content.ownerDocument.createElement("iframe");
  const attributes = {
    src: serverUrl(`embed/${id}${isBare ? "?view=canvas" : ""}`),
    title,
    width: "100%",
    height: isBare ? "440" : "600",
    loading: "lazy",
    style: "border: 0",
  };
  for (const [name, value] of Object.entries(attributes)) frame.setAttribute(name, value);
  return frame.outerHTML;
}
