import { useMemo } from "preact/hooks";
import { NotebookView } from "../notebook/NotebookView.tsx";
import { type Contents, filesOf } from "../projects/contents.ts";
import { Page } from "./Viewer.tsx";

export function SharedNotebook({ path, files: given }: { path: string; files: Contents["files"] }) {
  const files = useMemo(() => filesOf(given), [given]);
  const file = files.find((each) => each.path === path);
  return (
    <Page>
      {file ? (
        <NotebookView file={file} files={files} />
      ) : (
        <p class="empty" role="alert">
          This share has no {path}.
        </p>
      )}
    </Page>
  );
}
