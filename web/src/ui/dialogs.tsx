import { signal } from "@preact/signals";
import type { ComponentType, VNode } from "preact";
import { lazy } from "./lazy.tsx";
import { ProgressBar } from "./ProgressBar.tsx";

/** The page shows one dialog at a time. */
export class Dialogs {
  readonly shown = signal<VNode | null>(null);

  /** `reportMissing` tells the user that a dialog's code could not be fetched. */
  constructor(readonly reportMissing: () => void) {}

  show(dialog: VNode): void {
    this.shown.value = dialog;
  }

  readonly close = (): void => {
    this.shown.value = null;
  };

  /** A dialog whose code is fetched when it is first shown. */
  lazy<Props extends object>(load: () => Promise<ComponentType<Props>>) {
    const giveUp = (): undefined => {
      this.close();
      this.reportMissing();
    };
    return lazy(load, giveUp, <Opening />);
  }
}

function Opening() {
  return (
    <div class="toasts">
      <div class="toast late">
        <ProgressBar label="Opening" fraction={null} />
      </div>
    </div>
  );
}
