import { useState } from "preact/hooks";
import { messageOf } from "../../lib/errors.ts";
import { MAX_FILE_BYTES, sizeText } from "../../protocol/limits.ts";
import { Button } from "../../ui/Button.tsx";
import type { Dialogs } from "../../ui/dialogs.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { Modal } from "../../ui/Modal.tsx";
import { ProgressBar } from "../../ui/ProgressBar.tsx";
import type { Transfers } from "../transfers.ts";

export function FetchDialog({ transfers, dialogs }: { transfers: Transfers; dialogs: Dialogs }) {
  const progress = transfers.progress.value;
  const [fault, setFault] = useState("");

  async function submit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    setFault("");
    try {
      await transfers.fetch(String(new FormData(event.target as HTMLFormElement).get("address")));
      // Whoever claimed the file may have shown another dialog.
      if (dialogs.shown.value?.type === FetchDialog) dialogs.close();
    } catch (error) {
      setFault(messageOf(error));
    }
  }

  function close(): void {
    transfers.cancel();
    dialogs.close();
  }

  return (
    <Modal title="Fetch an address" class="narrow" onClose={close}>
      <form class="modal-body stack" onSubmit={submit}>
        <label class="field">
          <span>Address of a file or a zip</span>
          <input name="address" type="url" placeholder="https://example.org/data.csv" required autofocus />
        </label>
        <p class="faint">
          Your browser fetches it, with no login or cookie, up to {sizeText(MAX_FILE_BYTES)}. The site must
          let other pages read its files.
        </p>
        <Fault text={fault} />
        {progress && <ProgressBar {...progress} />}
        <div class="actions">
          <Button class="quiet" onClick={close}>
            Cancel
          </Button>
          <Button type="submit" class="primary" disabled={progress !== null}>
            Fetch
          </Button>
        </div>
      </form>
    </Modal>
  );
}
