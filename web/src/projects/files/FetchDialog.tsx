import { useTask } from "../../lib/task.ts";
import { largestFile, sizeText } from "../../protocol/limits.ts";
import type { Dialogs } from "../../ui/dialogs.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { InputField, Submit } from "../../ui/fields.tsx";
import { withFields } from "../../ui/forms.ts";
import { Modal } from "../../ui/Modal.tsx";
import { ProgressBar } from "../../ui/ProgressBar.tsx";
import type { Transfers } from "../transfers.ts";

interface Props {
  transfers: Transfers;
  dialogs: Dialogs;
  /** For another kind of address than a file's: what the dialog says, and what it does. */
  wording?: Record<"title" | "label" | "placeholder" | "hint" | "verb", string>;
  open?(address: string): Promise<void>;
}

export function FetchDialog({ transfers, dialogs, wording, open }: Props) {
  const largest = sizeText(largestFile(transfers.uploadsTo !== undefined));
  const { title, label, placeholder, hint, verb } = wording ?? {
    title: "Fetch an address",
    label: "Address of a file or a zip",
    placeholder: "https://example.org/data.csv",
    hint: `Your browser fetches it, with no login or cookie, up to ${largest}. The site must let other pages read its files.`,
    verb: "Fetch",
  };
  const progress = transfers.progress.value;
  const { attempt, fault } = useTask();

  async function bring(address: string): Promise<void> {
    await (open ? open(address) : transfers.fetch(address));
    // Whoever claimed the file may have shown another dialog.
    if (dialogs.shown.value?.type === FetchDialog) dialogs.close();
  }

  function close(): void {
    transfers.cancel();
    dialogs.close();
  }

  return (
    <Modal title={title} class="narrow" onClose={close}>
      <form class="modal-body stack" onSubmit={withFields((field) => attempt(() => bring(field("address"))))}>
        <InputField label={label} name="address" type="url" placeholder={placeholder} required autofocus />
        <p class="faint">{hint}</p>
        <Fault text={fault} />
        {progress && <ProgressBar {...progress} />}
        <Submit verb={verb} disabled={progress !== null} cancel={close} />
      </form>
    </Modal>
  );
}
