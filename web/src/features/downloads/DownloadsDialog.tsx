import { useRef } from "preact/hooks";
import { ask } from "../../api/client.ts";
import { usePolled } from "../../api/polling.ts";
import { dateOf } from "../../lib/format.ts";
import { sizeText } from "../../protocol/limits.ts";
import type { DownloadSites, HostRequest } from "../../protocol/rest.ts";
import { Button } from "../../ui/Button.tsx";
import { useSettled } from "../../ui/Consent.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { InputField } from "../../ui/fields.tsx";
import { withFields } from "../../ui/forms.ts";
import { IconButton } from "../../ui/IconButton.tsx";
import { Sheet } from "../../ui/Sheet.tsx";
import { Table } from "../../ui/Table.tsx";

const pathOf = (host: string) => `downloads/hosts/${encodeURIComponent(host)}`;

/** Of a name or a pasted address, in ASCII. */
function hostIn(text: string): string {
  const address = text.includes("://") ? text.trim() : `https://${text.trim()}`;
  const host = URL.canParse(address) ? new URL(address).host : "";
  if (!/\.[a-z][a-z0-9-]+$/.test(host)) throw new Error("Give a site's name, such as example.org.");
  return host;
}

export function DownloadsDialog({ isOwner, close }: { isOwner: boolean; close(): void }) {
  const { answer, fault, act, refresh } = usePolled<DownloadSites>("downloads");
  const form = useRef<HTMLFormElement>(null);
  async function allow(site: string): Promise<void> {
    await ask("PUT", pathOf(hostIn(site)));
    form.current?.reset();
  }
  return (
    <Sheet title="Downloads" class="downloads" onClose={close}>
      <Fault text={fault} />
      {answer && (
        <>
          <p>
            {answer.fetches
              ? "The server fetches what scripts download, once for everyone."
              : "The server fetches nothing new for you, so scripts get only what it has kept."}{" "}
            Its cache holds {sizeText(answer.cache_bytes)} of {sizeText(answer.cache_limit)}.
          </p>
          {isOwner && <RequestTable onAnswered={refresh} />}
          {answer.hosts.length > 0 && (
            <Table label="Allowed sites" columns={["Allowed site", "Since"]}>
              {answer.hosts.map(({ host, allowed }) => (
                <tr key={host}>
                  <th scope="row">{host}</th>
                  <td>{dateOf(allowed)}</td>
                  <td>
                    {isOwner && (
                      <IconButton
                        icon="close"
                        label={`Remove ${host}`}
                        onClick={() => act(() => ask("DELETE", pathOf(host)))}
                      />
                    )}
                  </td>
                </tr>
              ))}
            </Table>
          )}
          {isOwner ? (
            <form ref={form} onSubmit={withFields((field) => act(() => allow(field("host"))))}>
              <InputField
                label="Another site"
                name="host"
                placeholder="example.org"
                autocomplete="off"
                required
              />
              <Button type="submit">Add</Button>
            </form>
          ) : (
            <p class="faint">For any other site, ask the server's owner.</p>
          )}
          <details>
            <summary>Always allowed: model hubs, GitHub's files and standard data sets</summary>
            <ul>
              {answer.standing.toSorted().map((site) => (
                <li key={site}>{site}</li>
              ))}
            </ul>
          </details>
        </>
      )}
    </Sheet>
  );
}

function RequestTable({ onAnswered }: { onAnswered(): void }) {
  const { answer = [], fault, act } = usePolled<HostRequest[]>("downloads/requests");
  // Members decide what is in this list, so it could change under a click.
  const hasSettled = useSettled(answer.map(({ host }) => host).join());
  const decide = (method: string, host: string) => act(() => ask(method, pathOf(host))).then(onAnswered);
  if (answer.length === 0) return <Fault text={fault} />;
  return (
    <>
      <Fault text={fault} />
      <ul class="download-requests" aria-label="Requests">
        {answer.map(({ host, url, name }) => (
          <li key={host}>
            <p>
              <bdi>{name}</bdi> asks for <strong>{host}</strong>
              <code class="download-address">{url}</code>
            </p>
            <Button class="primary" disabled={!hasSettled} onClick={() => decide("PUT", host)}>
              Allow
            </Button>
            <Button onClick={() => decide("DELETE", host)}>Refuse</Button>
          </li>
        ))}
      </ul>
    </>
  );
}
