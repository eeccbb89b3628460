import { useTask } from "../../lib/task.ts";
import { largestFile, sizeText } from "../../protocol/limits.ts";
import type { Dialogs } from "../../ui/dialogs.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { InputField, Submit } from "../../ui/fields.tsx";
import { withFields } from "../../ui/forms.ts";
import { Modal } from "../../ui/Modal.tsx";
import { ProgressBar } from "../../ui/ProgressBar.tsx";
import type { Transfers } from "../transfers.ts";

export function FetchDialog({ transfers, dialogs }: { transfers: Transfers; dialogs: Dialogs }) {
  const progress = transfers.progress.value;
  const { attempt, fault } = useTask();

  async function bring(address: string): Promise<void> {
    await transfers.fetch(address);
    // Whoever claimed the file may have shown another dialog.
    if (dialogs.shown.value?.type === FetchDialog) dialogs.close();
  }

  function close(): void {
    transfers.cancel();
    dialogs.close();
  }

  return (
    <Modal title="Fetch an address" class="narrow" onClose={close}>
      <form class="modal-body stack" onSubmit={withFields((field) => attempt(() => bring(field("address"))))}>
        <InputField
          label="Address of a file or a zip"
          name="address"
          type="url"
          placeholder="https://example.org/data.csv"
          required
          autofocus
        />
        <p class="faint">
          Your browser fetches it, with no login or cookie, up to{" "}
          {sizeText(largestFile(transfers.uploadsTo !== undefined))}. The site must let other pages read its
          files.
        </p>
        <Fault text={fault} />
        {progress && <ProgressBar {...progress} />}
        <Submit verb="Fetch" disabled={progress !== null} cancel={close} />
      </form>
    </Modal>
  );
}
