import { resolver } from "../../notebook/addresses.ts";
import { Markdown } from "../../notebook/Markdown.tsx";
import type { WorkspaceState } from "../../projects/state.ts";
import { Modal } from "../../ui/Modal.tsx";
import "./markdown.css";

interface Props {
  path: string;
  source: string;
  workspace: WorkspaceState;
  close(): void;
}

export function MarkdownPreview({ path, source, workspace, close }: Props) {
  function open(other: string): void {
    close();
    workspace.showFile(other);
  }
  return (
    <Modal title={path} class="markdown-preview" onClose={close}>
      <div class="modal-body">
        <Markdown
          source={source}
          resolve={resolver(() => workspace.project.value?.files ?? [], path)}
          onOpen={open}
        />
      </div>
    </Modal>
  );
}
