import type { Dialogs } from "../../ui/dialogs.tsx";
import { ToolbarButton } from "../../ui/ToolbarButton.tsx";
import type { Feature } from "../feature.ts";
import type { ShareNeeds } from "./NewLink.tsx";

export function share({ dialogs, ...needs }: ShareNeeds & { dialogs: Dialogs }): Feature {
  const ShareDialog = dialogs.lazy(async () => (await import("./ShareDialog.tsx")).ShareDialog);
  const show = () => dialogs.show(<ShareDialog {...needs} close={dialogs.close} />);
  const ShareButton = () => (
    <ToolbarButton
      icon="link"
      label="Share"
      title="A link to this project and its run"
      testId="share"
      disabled={!needs.workspace.project.value}
      onClick={show}
    />
  );
  return { button: <ShareButton />, phoneItem: () => ({ label: "Share", icon: "link", act: show }) };
}
