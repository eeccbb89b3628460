// What a run has inspected: a few things, each in its first version and its newest.

import { Watched } from "../../lib/watched.ts";
import type { Inspection } from "../../protocol/inspection.ts";

const MAX_THINGS = 20;
const MAX_VERSIONS = 20;

export interface Version extends Inspection {
  number: number;
}

export class InspectionSet extends Watched {
  readonly things = new Map<string, Version[]>();
  /** What the reader has picked. Without a number, they follow the newest version. */
  picked: { name?: string; number?: number; mode?: string } = {};

  receive(inspection: Inspection): void {
    const versions = this.things.get(inspection.name) ?? [];
    versions.push({ ...inspection, number: (versions.at(-1)?.number ?? 0) + 1 });
    if (versions.length > MAX_VERSIONS) {
      versions.splice(versions[1]?.number === this.picked.number ? 2 : 1, 1);
    }
    this.things.set(inspection.name, versions);
    const [oldest] = this.things.keys();
    if (this.things.size > MAX_THINGS && oldest !== undefined) this.things.delete(oldest);
    this.changed();
  }

  pick(change: InspectionSet["picked"]): void {
    this.picked = { ...this.picked, ...change };
    this.changed();
  }

  reset(): void {
    this.things.clear();
    this.pick({ number: undefined });
  }
}
