// Which values the controls start with when a reader runs a recorded project live: those that the replay shows,
// unless the link sets others, and then the reader is told.

import type { ControlValue } from "../protocol/stage.ts";
import type { Player } from "./player.ts";

type Values = Record<string, ControlValue>;

/** `linked` are the link's values. */
export function liveValues(player: Player, linked: Values): Values {
  const { controls } = player.stage;
  const values = new Map(Object.entries(linked));
  for (const { label, value, default: usual } of controls.shown) {
    if (value === usual) values.delete(label);
    else values.set(label, value);
  }
  for (const { label, value } of [...departures(player, linked), ...controls.opening()])
    values.set(label, value);
  return Object.fromEntries(values);
}

/** Empty if the link agrees with its recording. */
export function departureNote(player: Player, linked: Values): string {
  const { controls } = player.stage;
  const chosen = controls.opening().map(({ label }) => label);
  const tried = controls.shown.map(({ label }) => label).filter((label) => chosen.includes(label));
  const each = departures(player, linked)
    .filter(({ label }) => !tried.includes(label))
    .map(({ label, value, recorded }) => `${label} at ${value} (recorded with ${recorded})`);
  return each.length > 0 ? `Run it live starts with ${each.join(", ")}.` : "";
}

function departures({ recording }: Player, linked: Values) {
  const last = recording.controls.at(-1)?.items.at(-1)?.controls ?? [];
  return last.flatMap(({ label, kind, value: recorded }) => {
    const value = Object.hasOwn(linked, label) ? linked[label] : undefined;
    const isSame = kind === "slider" ? Number(value) === recorded : String(value) === String(recorded);
    return value === undefined || isSame ? [] : [{ label, value, recorded }];
  });
}
