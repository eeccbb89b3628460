import { isMarkdown } from "../../projects/paths.ts";
import type { WorkspaceState } from "../../projects/state.ts";
import { Button } from "../../ui/Button.tsx";
import type { Dialogs } from "../../ui/dialogs.tsx";
import type { Feature } from "../feature.ts";

export function markdown({ dialogs, workspace }: { dialogs: Dialogs; workspace: WorkspaceState }): Feature {
  const Preview = dialogs.lazy(async () => (await import("./MarkdownPreview.tsx")).MarkdownPreview);
  return {
    fileButton: ({ path, content }) =>
      isMarkdown(path) &&
      typeof content === "string" && (
        <Button
          class="small"
          onClick={() =>
            dialogs.show(<Preview path={path} source={content} workspace={workspace} close={dialogs.close} />)
          }
        >
          Preview
        </Button>
      ),
  };
}
