import {
  MAX_FILE_BYTES,
  MAX_FILES,
  MAX_LARGE_FILE_BYTES,
  MAX_PROJECT_BYTES,
  sizeText,
} from "../protocol/limits.ts";
import { Modal } from "../ui/Modal.tsx";
import { SHORTCUTS } from "./keys.ts";

export function Help({ onClose }: { onClose(): void }) {
  return (
    <Modal title="Help and shortcuts" class="help" onClose={onClose}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it */}
      <div class="modal-body" tabIndex={0}>
        <section class="stack">
          <h3>How it works</h3>
          <p>
            Your script runs in this browser. Its tensors live on the server, where real PyTorch computes
            them. With <code>import ui</code> it can draw, show sliders and log charts.
          </p>
          <p>
            Every change is saved: on the server once you are signed in, and otherwise in this browser.
            Editing an example makes a copy. Drop files, a folder, a zip or a table anywhere on the page.
          </p>
          <p>
            A project holds up to {MAX_FILES} files and {sizeText(MAX_PROJECT_BYTES)}, and a file up to{" "}
            {sizeText(MAX_FILE_BYTES)}. One that is kept on the server also holds files of up to{" "}
            {sizeText(MAX_LARGE_FILE_BYTES)} each, within your quota.
          </p>
        </section>
        {Object.entries(SHORTCUTS).map(([place, shortcuts]) => (
          <section key={place} class="stack">
            <h3>{place}</h3>
            <dl>
              {shortcuts.map(([keys, effect]) => (
                <div key={keys}>
                  <dt>{effect}</dt>
                  <dd>
                    {keys.split(/[+ ]/).map((key) => (
                      <kbd key={key}>{key}</kbd>
                    ))}
                  </dd>
                </div>
              ))}
            </dl>
          </section>
        ))}
      </div>
    </Modal>
  );
}
