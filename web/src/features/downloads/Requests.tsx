// Tells the owner that members' scripts want hosts that are not allowed.

import { ask } from "../../api/client.ts";
import { usePolling } from "../../api/polling.ts";
import type { Session } from "../../api/session.ts";
import type { HostRequest } from "../../protocol/rest.ts";
import { Button } from "../../ui/Button.tsx";
import type { Dialogs } from "../../ui/dialogs.tsx";

const PAUSE_MS = 10_000;

interface Props {
  session: Session;
  dialogs: Dialogs;
  onReview(): void;
}

export function Requests({ session, dialogs, onReview }: Props) {
  // A dialog may answer the requests, so they are read again when it closes.
  const subject = session.isOwner && !dialogs.shown.value ? "downloads/requests" : undefined;
  const { answer = [] } = usePolling(
    subject,
    () => ask<HostRequest[]>("GET", "downloads/requests"),
    PAUSE_MS,
  );
  const [first] = answer;
  if (!first || !subject) return null;
  return (
    <div class="strip download-bar" role="status">
      <p class="spacer">
        <bdi>{first.name}</bdi> asks to download from {first.host}
        {answer.length > 1 && ` (and ${answer.length - 1} more)`}
      </p>
      <Button class="small" onClick={onReview}>
        Review
      </Button>
    </div>
  );
}
