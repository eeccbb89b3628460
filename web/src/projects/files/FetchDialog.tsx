import { useState } from "preact/hooks";
import type { ViewProps } from "../../app/view.ts";
import { messageOf } from "../../lib/errors.ts";
import { MAX_FILE_BYTES, sizeText } from "../../protocol/limits.ts";
import { Fault } from "../../ui/Fault.tsx";
import { Modal } from "../../ui/Modal.tsx";
import { ProgressBar } from "../../ui/ProgressBar.tsx";

export function FetchDialog({ state: { progress }, playground }: ViewProps) {
  const [fault, setFault] = useState("");

  async function submit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    setFault("");
    try {
      await playground.transfers.fetch(String(new FormData(event.target as HTMLFormElement).get("address")));
      // A table has a dialog of its own by now.
      if (playground.store.state.dialog?.name === "fetch") playground.showDialog(null);
    } catch (error) {
      setFault(messageOf(error));
    }
  }

  function close(): void {
    playground.transfers.cancel();
    playground.showDialog(null);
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
          <button type="button" class="button quiet" onClick={close}>
            Cancel
          </button>
          <button type="submit" class="button primary" disabled={progress !== null}>
            Fetch
          </button>
        </div>
      </form>
    </Modal>
  );
}
