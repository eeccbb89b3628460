// The open project's versions on the server, newest first.

import { useEffect, useState } from "preact/hooks";
import { dateOf } from "../../lib/format.ts";
import { useTask } from "../../lib/task.ts";
import { type RemoteProject, VERSIONS_A_PAGE } from "../../projects/sync/remote.ts";
import type { Workspace } from "../../projects/workspace.ts";
import type { ProjectVersion } from "../../protocol/rest.ts";
import { Button } from "../../ui/Button.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { Modal } from "../../ui/Modal.tsx";
import { VersionView } from "./VersionView.tsx";
import "../../ui/sheet.css";
import "./history.css";

interface Props {
  workspace: Workspace;
  remote: RemoteProject;
  close(): void;
}

export function HistoryDialog({ workspace, remote, close }: Props) {
  const { isBusy, fault, attempt } = useTask();
  const [versions, setVersions] = useState<ProjectVersion[]>([]);
  const [hasMore, setHasMore] = useState(false);
  const [place, setPlace] = useState(0);

  async function loadMore(): Promise<void> {
    const page = await remote.versionsBefore(versions.at(-1)?.number);
    setVersions([...versions, ...page]);
    setHasMore(page.length === VERSIONS_A_PAGE);
  }
  // The history can be read while a save is refused, too.
  useEffect(() => void attempt(() => workspace.stored().then(loadMore, loadMore)), []);

  const shown = versions[place];
  const hasEarlier = hasMore || place + 1 < versions.length;
  return (
    <Modal title={`History of “${workspace.project.name}”`} class="history" onClose={close}>
      <div class="modal-body">
        <div class="stack history-versions">
          {versions.length === 0 && !fault && <p class="faint">Asking the server…</p>}
          <ul class="listing" aria-label="Versions">
            {versions.map(({ number, saved, label, changed }, index) => (
              <li key={number}>
                <button type="button" aria-current={index === place} onClick={() => setPlace(index)}>
                  <strong>{dateOf(saved * 1000)}</strong>
                  <small class="clipped">
                    {index === 0 && "Latest: "}
                    {label ?? (changed.join(", ") || "Name or settings")}
                  </small>
                </button>
              </li>
            ))}
          </ul>
          <Fault text={fault} />
          {hasMore && (
            <Button disabled={isBusy} onClick={() => attempt(loadMore)}>
              Show earlier versions
            </Button>
          )}
        </div>
        {shown && (
          <VersionView key={shown.number} version={shown} {...{ hasEarlier, workspace, remote, close }} />
        )}
      </div>
    </Modal>
  );
}
