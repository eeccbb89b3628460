// The controls that the script has declared, and what the user has chosen, which outlives a run.

import { signal } from "@preact/signals";
import type { Choice, Control, Controls, ControlValue } from "../../protocol/stage.ts";

export class ControlSet {
  readonly all = signal<readonly Control[]>([]);
  private readonly choices = new Map<string, Choice>();
  private revision = 0;

  constructor(private readonly send: (choice: Choice) => void) {}

  get shown(): Control[] {
    return this.all.value.filter((control) => control.shown);
  }

  /** What a link should carry: by label, each value that is not its control's default. */
  values(): Record<string, ControlValue> {
    const values = new Map(this.opening().map(({ label, value }) => [label, value]));
    for (const { label, value, default: usual, wakes } of this.all.value) {
      if (value === usual || wakes) values.delete(label);
      else values.set(label, value);
    }
    return Object.fromEntries(values);
  }

  /** Sets controls by label, now or when a script declares them. Values may be text, as in a link. */
  preset(values: Record<string, ControlValue>): void {
    for (const [label, value] of Object.entries(values)) this.propose(label, value, null);
  }

  choose({ label, signature, wakes }: Control, value: ControlValue): void {
    this.propose(label, value, wakes ? null : signature, wakes);
    this.all.value = this.all.value.map((control) =>
      control.label === label ? { ...control, value } : control,
    );
  }

  press({ label, wakes }: Control): void {
    this.send({ kind: "press", label, value: true, signature: null, revision: 0, ...(wakes && { wakes }) });
  }

  restoreDefaults(controls = this.all.value): void {
    for (const control of controls)
      if (control.value !== control.default) this.choose(control, control.default);
  }

  /** A widget is made anew in each run, so its choices are not passed on. */
  opening(): Choice[] {
    return [...this.choices.values()].filter(({ wakes }) => !wakes);
  }

  receive({ controls, revision }: Controls): void {
    this.all.value = controls.map((control) => {
      const choice = this.choices.get(control.label);
      if (!choice) return control;
      const { value, signature } = control;
      // The script has yet to hear of it, and its older value would pull a slider back under the finger.
      if (choice.revision > revision)
        return choice.wakes || choice.signature === signature ? { ...control, value: choice.value } : control;
      if (value === control.default) this.choices.delete(control.label);
      else this.choices.set(control.label, { ...choice, value, signature });
      return control;
    });
  }

  reset(): void {
    this.all.value = [];
  }

  forgetChoices(): void {
    this.choices.clear();
  }

  private propose(label: string, value: ControlValue, signature: string | null, wakes?: boolean): void {
    const choice: Choice = {
      kind: "choice",
      label,
      value,
      signature,
      revision: ++this.revision,
      ...(wakes && { wakes }),
    };
    this.choices.set(label, choice);
    this.send(choice);
  }
}
