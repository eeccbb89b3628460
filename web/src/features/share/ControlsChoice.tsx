// Which control values a link carries. With a recording they are that run's, so that Run it live repeats the replay.

import { named } from "../../lib/format.ts";
import type { Tape } from "../../replay/recorder.ts";
import type { ControlSet } from "../../stage/controls/model.ts";
import { Check } from "../../ui/fields.tsx";
import type { LinkView } from "./address.ts";

type Values = LinkView["controls"];

interface Offer {
  /** Those that go whatever is chosen. */
  recorded: Values;
  optional: Values;
  /** The optional ones were chosen after the recorded run. */
  areLater: boolean;
}

export function offerOf(controls: ControlSet, tape: Tape | undefined): Offer {
  if (!tape || tape.isEmpty) return { recorded: {}, optional: controls.values(), areLater: false };
  const then = tape.lastControls.filter(({ wakes }) => !wakes);
  const now = new Map(controls.all.value.map(({ label, value }) => [label, value]));
  const recorded = then.filter((control) => control.value !== control.default);
  const later = then.flatMap(({ label, value }) => {
    const chosen = now.get(label) ?? value;
    return chosen === value ? [] : [[label, chosen]];
  });
  return {
    recorded: Object.fromEntries(recorded.map(({ label, value }) => [label, value])),
    optional: Object.fromEntries(later),
    areLater: true,
  };
}

interface Props {
  offer: Offer;
  checked: boolean;
  onChange(checked: boolean): void;
}

export function ControlsChoice({ offer: { optional, areLater }, ...check }: Props) {
  const values = Object.entries(optional).map(([label, value]) => `${label}: ${value}`);
  if (values.length === 0) return null;
  return (
    <Check label={areLater ? "Controls that you changed after the run" : "Your control values"} {...check}>
      {named(values)}
      {areLater && ". Run it live then starts with these, and readers are told that the recording differs."}
    </Check>
  );
}
