import { useState } from "preact/hooks";
import type { Session } from "../../api/session.ts";
import type { Workspace } from "../../projects/workspace.ts";
import type { PersonUse } from "../../protocol/rest.ts";
import { Empty } from "../../ui/Empty.tsx";
import { Sheet } from "../../ui/Sheet.tsx";
import { Items } from "./Items.tsx";
import { nameOf, WholeStore } from "./WholeStore.tsx";
import "./storage.css";

interface Props {
  session: Session;
  workspace: Workspace;
  close(): void;
}

export function StorageDialog({ session, workspace, close }: Props) {
  const [shown, setShown] = useState<"own" | "all" | PersonUse>("own");
  const me = session.person.value;
  return (
    <Sheet title="Storage" class="storage" onClose={close}>
      {me?.role === "owner" && (
        <div class="segmented">
          <button type="button" aria-pressed={shown === "own"} onClick={() => setShown("own")}>
            Yours
          </button>
          <button type="button" aria-pressed={shown !== "own"} onClick={() => setShown("all")}>
            The whole server
          </button>
        </div>
      )}
      {!me && (
        <Empty icon="table" title="You keep nothing on this server">
          Your projects are in this browser. Sign in, or open a join link, to keep work on the server.
        </Empty>
      )}
      {me && shown === "own" && <Items workspace={workspace} />}
      {shown === "all" && (
        <WholeStore onChosen={(person) => setShown(person.id === me?.id ? "own" : person)} />
      )}
      {typeof shown === "object" && (
        <Items workspace={workspace} other={{ id: shown.id, name: nameOf(shown) }} />
      )}
    </Sheet>
  );
}
