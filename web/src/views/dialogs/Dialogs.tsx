import { useLayoutEffect, useState } from "preact/hooks";
import type { TableDialog } from "../../data/TableDialog.tsx";
import type { Incoming } from "../../projects/incoming.ts";
import { serverGone } from "../../server/api.ts";
import { ProgressBar } from "../Toasts.tsx";
import type { ViewProps } from "../view.ts";
import { FetchDialog } from "./FetchDialog.tsx";
import { Gallery } from "./Gallery.tsx";
import { Help } from "./Help.tsx";

export function Dialogs({ state, playground }: ViewProps) {
  switch (state.dialog?.name) {
    case "gallery":
      return <Gallery state={state} playground={playground} />;
    case "help":
      return <Help onClose={() => playground.showDialog(null)} />;
    case "fetch":
      return <FetchDialog state={state} playground={playground} />;
    case "table":
      return <LateTableDialog playground={playground} file={state.dialog.file} />;
    default:
      return null;
  }
}

/** The code that reads tables is loaded when it is first wanted. */
function LateTableDialog({ playground, file }: Pick<ViewProps, "playground"> & { file?: Incoming }) {
  const [loaded, setLoaded] = useState<{ TableDialog: typeof TableDialog }>();
  useLayoutEffect(() => {
    import("../../data/TableDialog.tsx").then(setLoaded, () => {
      playground.showDialog(null);
      playground.store.notify("stale", serverGone().message);
    });
  }, [playground]);

  if (loaded) return <loaded.TableDialog playground={playground} file={file} />;
  return (
    <div class="toasts">
      <div class="toast late">
        <ProgressBar label="Opening" fraction={null} />
      </div>
    </div>
  );
}
