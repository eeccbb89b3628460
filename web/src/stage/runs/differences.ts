// The settings in which some runs differ, and the labels that tell those runs apart.

import type { KeptRun, Setting } from "./list.ts";

const KINDS = ["control", "optimizer", "argument", "constant", "code"];
const LABELLED_SETTINGS = 3;

export interface Difference extends Omit<Setting, "value"> {
  /** A run that had no such setting is missing. */
  values: Map<KeptRun, string>;
}

/** An argument differs where it was not given too. Versions of the code are called A, B and so on. */
export function differencesOf(runs: readonly KeptRun[]): Difference[] {
  const all = new Map<string, Difference>();
  for (const run of runs) {
    for (const { kind, name, value } of run.settings) {
      const difference = all.get(kind + name) ?? { kind, name, values: new Map() };
      all.set(kind + name, difference);
      difference.values.set(run, value);
    }
  }
  const differing = [...all.values()].filter(({ kind, values }) => {
    const versions = [...new Set(values.values())];
    if (kind === "code") for (const [run, value] of values) values.set(run, letter(versions.indexOf(value)));
    return versions.length > 1 || (kind === "argument" && values.size < runs.length);
  });
  return differing.sort((one, other) => KINDS.indexOf(one.kind) - KINDS.indexOf(other.kind));
}

function letter(index: number): string {
  return String.fromCharCode(65 + (index % 26)) + (Math.floor(index / 26) || "");
}

/** Each run's title, with the first few settings in which these runs differ. `among` is the table's runs. */
export function labelsOf(runs: readonly KeptRun[], among: readonly KeptRun[]): Map<KeptRun, string> {
  const differences = differencesOf(among).filter(
    ({ values, kind }) =>
      new Set(runs.map((run) => values.get(run)).filter((each) => each || kind === "argument")).size > 1,
  );
  const labelOf = (run: KeptRun) => {
    const told = differences.flatMap(({ name, values }) =>
      values.has(run) ? `${name} ${values.get(run)}` : [],
    );
    return [run.title, ...told.slice(0, LABELLED_SETTINGS)].join(" · ");
  };
  return new Map(runs.map((run) => [run, labelOf(run)]));
}
