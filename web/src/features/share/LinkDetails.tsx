import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { serverUrl } from "../../api/urls.ts";
import { dateOf } from "../../lib/format.ts";
import { useTask } from "../../lib/task.ts";
import { projectOf } from "../../projects/contents.ts";
import { Button } from "../../ui/Button.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { Check, CopyField } from "../../ui/fields.tsx";
import { getRecording, getShare, shareUrl } from "./api.ts";
import { deleteLink, type MadeLink, pinLink } from "./links.ts";
import { downloadSite } from "./site.ts";

interface Props {
  link: MadeLink;
  canPin: boolean;
  /** Hears nothing in place of a link that was deleted. */
  onChanged(link?: MadeLink): void;
}

export function LinkDetails({ link, canPin, onChanged }: Props) {
  const [isBare, setBare] = useState(false);
  const { attempt, isBusy, fault } = useTask();
  const root = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => root.current?.querySelector("button")?.focus(), []);
  const isPinned = link.expires === null;

  async function remove(): Promise<void> {
    if (!confirm(`Delete the link to “${link.title}”? It stops working for everyone, and so do its embeds.`))
      return;
    await deleteLink(link);
    onChanged();
  }

  async function exportSite(): Promise<void> {
    const [share, recording] = await Promise.all([getShare(link.id), getRecording(link.id)]);
    await downloadSite(projectOf(share), new Uint8Array(await recording.arrayBuffer()));
  }

  return (
    <div class="stack sheet-details" ref={root}>
      <div class="listed">
        <strong class="clipped">{link.title}</strong>
        <small>{termOf(link)}. What it shows never changes: after an edit, make a new link.</small>
      </div>
      <CopyField label="Link" text={shareUrl(link.id)} isPrimary />
      <CopyField label="Embed code" text={embedCode(link, isBare)} rows={3} />
      <Check label="Embed just the canvas and controls" checked={isBare} onChange={setBare} />
      <Fault text={fault} />
      <div class="actions">
        <Button class="danger" icon="trash" disabled={isBusy} onClick={() => attempt(remove)}>
          Delete
        </Button>
        <span class="spacer" />
        {link.hasRecording && (
          <Button icon="download" disabled={isBusy} onClick={() => attempt(exportSite)}>
            Export as static files
          </Button>
        )}
        {canPin && (
          <Button
            disabled={isBusy}
            onClick={() => attempt(async () => onChanged(await pinLink(link, !isPinned)))}
          >
            {isPinned ? "Unpin" : "Pin against expiry"}
          </Button>
        )}
        <a class="button" href={shareUrl(link.id)} target="_blank" rel="noopener">
          Open
        </a>
      </div>
    </div>
  );
}

export function termOf({ expires }: MadeLink): string {
  if (expires === null) return "Pinned";
  return `${Date.parse(expires) < Date.now() ? "Expired" : "Kept until"} ${dateOf(expires)}`;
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
