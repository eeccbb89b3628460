import { fromProject, type Incoming } from "../../projects/incoming.ts";
import { isTable, nameOf } from "../../projects/paths.ts";
import { Button } from "../../ui/Button.tsx";
import type { Dialogs } from "../../ui/dialogs.tsx";
import { ToolbarButton } from "../../ui/ToolbarButton.tsx";
import type { Feature } from "../feature.ts";
import type { TableNeeds } from "./TableDialog.tsx";

/** Such a file cannot be read, but the dialog says what to do about that. */
const SPREADSHEET = /\.(xlsx?|ods)$/i;

export function tables({ dialogs, ...needs }: TableNeeds & { dialogs: Dialogs }): Feature {
  const TableDialog = dialogs.lazy(async () => (await import("./TableDialog.tsx")).TableDialog);
  const show = (file?: Incoming) =>
    dialogs.show(<TableDialog {...needs} file={file} show={show} close={dialogs.close} />);
  return {
    button: (
      <ToolbarButton
        icon="table"
        label="Your data"
        title="Train on a CSV or TSV file"
        onClick={() => show()}
      />
    ),
    starter: { label: "Train on your data", icon: "table", act: () => show() },
    fileButton: (file) =>
      isTable(file.path) && (
        <Button class="small" icon="chart" onClick={() => show(fromProject(file, nameOf(file.path)))}>
          Train on this
        </Button>
      ),
    claimFile(file) {
      const isClaimed = isTable(file.path) || SPREADSHEET.test(file.path);
      if (isClaimed) show(file);
      return isClaimed;
    },
  };
}
