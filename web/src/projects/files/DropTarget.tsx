// Takes files that are dropped anywhere on the page. On the file list they go into the folder beneath them.

import { useLayoutEffect, useState } from "preact/hooks";
import { Icon } from "../../ui/Icon.tsx";
import { fromDrop, type Incoming } from "../incoming.ts";

/** `onDrop` is given the folder beneath the files, or null if they were dropped elsewhere. */
export function DropTarget({ onDrop }: { onDrop(files: Promise<Incoming[]>, folder: string | null): void }) {
  // The folder beneath the dragged files; null over the rest of the page.
  const [folder, setFolder] = useState<string | null | undefined>();

  useLayoutEffect(() => {
    function onDrag(event: DragEvent): void {
      const transfer = event.dataTransfer;
      if (!transfer?.types.includes("Files")) return;
      event.preventDefault();
      event.stopPropagation(); // the editor would insert a file's text
      const beneath = folderAt(event);
      setFolder(event.type === "dragover" ? beneath : undefined);
      if (event.type !== "drop") return;
      const dropped = fromDrop(transfer);
      dropped.catch(() => {}); // reported in its turn
      onDrop(dropped, beneath);
    }
    const listening = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      addEventListener(type, onDrag, { capture: true, signal: listening.signal });
    }
    return () => listening.abort();
  }, []);

  if (folder === undefined) return null;
  return (
    <div class="drop-hint">
      <div>
        <Icon name="upload" />
        <strong>
          {folder === null ? "Drop to bring files in" : `Drop to add to ${folder || "this project"}`}
        </strong>
        {folder === null && (
          <p>
            A table opens for training. A zip or a folder with a script opens as a new project. Other files
            are added to this one.
          </p>
        )}
      </div>
    </div>
  );
}

export function folderAt({ target }: Event): string | null {
  const place = target instanceof Element ? target.closest("[data-folder]") : null;
  return place?.getAttribute("data-folder") ?? null;
}
