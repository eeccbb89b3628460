import { isOutOfRoom } from "../../api/client.ts";
import type { Session } from "../../api/session.ts";
import type { Workspace } from "../../projects/workspace.ts";
import { Button } from "../../ui/Button.tsx";
import type { Dialogs } from "../../ui/dialogs.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import type { Feature } from "../feature.ts";

interface Needs {
  dialogs: Dialogs;
  session: Session;
  workspace: Workspace;
}

function OutOfRoom({ show }: { show(): void }) {
  if (!isOutOfRoom.value) return null;
  return (
    <div class="strip notice">
      <p>The server had no room for something of yours.</p>
      <Button onClick={show}>Open Storage</Button>
      <IconButton icon="close" label="Hide this" onClick={() => (isOutOfRoom.value = false)} />
    </div>
  );
}

export function storage({ dialogs, session, workspace }: Needs): Feature {
  const StorageDialog = dialogs.lazy(async () => (await import("./StorageDialog.tsx")).StorageDialog);
  function show(): void {
    isOutOfRoom.value = false;
    dialogs.show(<StorageDialog session={session} workspace={workspace} close={dialogs.close} />);
  }
  return { bar: <OutOfRoom show={show} />, menuItem: { label: "Storage", icon: "table", act: show } };
}
