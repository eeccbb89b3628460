// Which runs go into a link, and what is said of them. Their code stays behind.

import type { SharedRun } from "../../replay/recording.ts";
import type { ChartSet } from "../../stage/charts/model.ts";
import { type Difference, differencesOf } from "../../stage/runs/differences.ts";
import type { KeptRun } from "../../stage/runs/list.ts";

const SECRET_NAME = /token|key|secret|passw|credential|auth/i;

/** The ticked runs that the charts draw, and the present one. */
export function runsToShare(charts: ChartSet): KeptRun[] {
  const ticked =
    charts.shown.value.length > 0 ? charts.ticked.filter(({ results }) => results.length > 0) : [];
  return charts.present ? [...ticked, charts.present] : ticked;
}

/** Only the settings in which these runs differ, and no text under a name such as `api_key`. */
export function sharedSettings(runs: readonly KeptRun[]): Difference[] {
  const isNumber = (text: string) => !Number.isNaN(Number(text));
  return differencesOf(runs).filter(
    ({ name, values }) => !SECRET_NAME.test(name) || [...values.values()].every(isNumber),
  );
}

export function described(runs: readonly KeptRun[]): Map<KeptRun, SharedRun> {
  const differences = sharedSettings(runs);
  const describe = (run: KeptRun): SharedRun => ({
    number: run.number,
    name: run.name,
    origin: run.origin ?? null,
    settings: differences.flatMap(({ kind, name, values }) => {
      const value = values.get(run);
      return value === undefined ? [] : [{ kind, name, value }];
    }),
  });
  return new Map(runs.map((run) => [run, describe(run)]));
}
