import type { ComponentType } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { serverGone } from "../api/client.ts";
import { FetchDialog } from "../projects/files/FetchDialog.tsx";
import { ProgressBar } from "../ui/ProgressBar.tsx";
import { Gallery } from "./Gallery.tsx";
import { Help } from "./Help.tsx";
import type { ViewProps } from "./view.ts";

const TableDialog = late(async () => (await import("../features/tables/TableDialog.tsx")).TableDialog);
const ShareDialog = late(async () => (await import("../features/share/ShareDialog.tsx")).ShareDialog);
const JobsDialog = late(async () => (await import("../features/jobs/JobsDialog.tsx")).JobsDialog);
const ExperimentsDialog = late(
  async () => (await import("../features/federated/ExperimentsDialog.tsx")).ExperimentsDialog,
);

export function Dialogs({ state, playground }: ViewProps) {
  switch (state.dialog?.name) {
    case "gallery":
      return <Gallery state={state} playground={playground} />;
    case "help":
      return <Help onClose={() => playground.showDialog(null)} />;
    case "fetch":
      return <FetchDialog state={state} playground={playground} />;
    case "table":
      return <TableDialog playground={playground} file={state.dialog.file} />;
    case "share":
      return <ShareDialog state={state} playground={playground} />;
    case "jobs":
      return <JobsDialog state={state} playground={playground} />;
    case "experiments":
      return <ExperimentsDialog playground={playground} id={state.dialog.id} />;
    default:
      return null;
  }
}

/** A dialog whose code is loaded when it is first wanted. */
function late<Props extends Pick<ViewProps, "playground">>(load: () => Promise<ComponentType<Props>>) {
  return (props: Props) => {
    const { playground } = props;
    const [loaded, setLoaded] = useState<{ Dialog: ComponentType<Props> }>();
    useLayoutEffect(() => {
      load().then(
        (Dialog) => setLoaded({ Dialog }),
        () => {
          playground.showDialog(null);
          playground.store.notify("stale", serverGone().message);
        },
      );
    }, [playground]);

    if (loaded) return <loaded.Dialog {...props} />;
    return (
      <div class="toasts">
        <div class="toast late">
          <ProgressBar label="Opening" fraction={null} />
        </div>
      </div>
    );
  };
}
