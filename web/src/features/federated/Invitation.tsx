// An experiment's link gives no right to run. The server's owner can add a join link's secret, which does.

import { ask } from "../../api/client.ts";
import { usePolled } from "../../api/polling.ts";
import type { LinkSummary } from "../../protocol/rest.ts";
import { Button } from "../../ui/Button.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { CopyField } from "../../ui/fields.tsx";

const JOIN_LINK_TITLE = "Experiments";

export function Invitation({ link, isOwner }: { link: string; isOwner: boolean }) {
  return (
    <>
      <CopyField label="Link, for people who can already run on this server" text={link} />
      {isOwner && <ForNewcomers link={link} />}
    </>
  );
}

function ForNewcomers({ link }: { link: string }) {
  const { answer, fault, act } = usePolled<LinkSummary[]>("links");
  if (!answer) return <Fault text={fault} />;
  const joining = answer.find(
    ({ title, instructions, revoked, closed, urls }) =>
      title === JOIN_LINK_TITLE && instructions === null && !revoked && !closed && urls.length > 0,
  );
  return (
    <>
      {joining ? (
        <CopyField
          label="Link that also lets newcomers run here, until you revoke it under Class"
          text={link + new URL(joining.urls[0] ?? "").hash}
        />
      ) : (
        <Button
          class="experiment-newcomers"
          onClick={() => act(() => ask("POST", "links", { title: JOIN_LINK_TITLE }))}
        >
          Make a link that also lets newcomers run here
        </Button>
      )}
      {joining?.local_only && (
        <p class="callout">
          Only this machine can reach the server. For others, start it with <code>--host 0.0.0.0</code>.
        </p>
      )}
      <Fault text={fault} />
    </>
  );
}
