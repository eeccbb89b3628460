// What a run has inspected: a few named values, each in its first version and its newest.

import { signal } from "@preact/signals";
import type { Inspection } from "../../protocol/inspection.ts";

const MAX_NAMES = 20;
const MAX_VERSIONS = 20;

export interface Version extends Inspection {
  number: number;
}

/** Without a number, the reader follows the newest version. */
interface Picked {
  name?: string;
  number?: number;
  mode?: string;
}

export class InspectionSet {
  readonly byName = signal<ReadonlyMap<string, readonly Version[]>>(new Map());
  readonly picked = signal<Picked>({});

  receive(inspection: Inspection): void {
    const versions = [...(this.byName.value.get(inspection.name) ?? [])];
    if (versions.at(-1)?.isRewound) versions.pop();
    versions.push({ ...inspection, number: (versions.at(-1)?.number ?? 0) + 1 });
    if (versions.length > MAX_VERSIONS) {
      versions.splice(versions[1]?.number === this.picked.value.number ? 2 : 1, 1);
    }
    const all = new Map(this.byName.value).set(inspection.name, versions);
    this.byName.value = new Map([...all].slice(-MAX_NAMES));
  }

  pick(change: Picked): void {
    this.picked.value = { ...this.picked.value, ...change };
  }

  reset(): void {
    this.byName.value = new Map();
    this.pick({ number: undefined });
  }
}
