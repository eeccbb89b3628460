// Records what each of a Python's runs and branches logs, and when.

import type { Series } from "../protocol/stage.ts";
import type { KeptRun } from "../stage/runs/list.ts";
import type { Recording } from "./recording.ts";
import { Values } from "./values.ts";

/** An older run can still be shared, but it is there from the start of the replay. */
const MAX_TIMED_RUNS = 12;

export class RunValues {
  /** In the order in which they began. */
  private readonly timed = new Map<KeptRun, { at: number; values: Values }>();

  add(at: number, run: KeptRun, series: Series): void {
    const recorded = this.timed.get(run) ?? { at, values: new Values() };
    this.timed.set(run, recorded);
    recorded.values.add(at, { series: [series] });
    for (const old of [...this.timed.keys()].slice(0, -MAX_TIMED_RUNS)) this.timed.delete(old);
  }

  /** Only these runs, within this `part` of the budget. Those of another Python come first, whole at the start. */
  take(runs: readonly KeptRun[], part: number): { order: [KeptRun, number][]; series: Recording["series"] } {
    const untimed = runs
      .filter((run) => !this.timed.has(run))
      .map((run) => ({ run, at: 0, values: valuesOf(run) }));
    const timed = [...this.timed]
      .filter(([run]) => runs.includes(run))
      .map(([run, { at, values }], index) => ({ run, at: index > 0 ? at : 0, values }));
    const all = [...untimed, ...timed];
    const share = part / Math.max(1, all.length / 2);
    return {
      order: all.map(({ run, at }) => [run, at]),
      series: all.flatMap(({ values }, run) => values.take(share).map((each) => ({ ...each, run }))),
    };
  }
}

function valuesOf({ lines = [] }: KeptRun): Values {
  const values = new Values();
  for (const line of lines)
    values.add(0, { series: [{ name: line.name, source: line.source, points: line.points() }] });
  return values;
}
