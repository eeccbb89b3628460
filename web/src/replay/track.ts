// One kind of thing that a run shows, kept within a budget.
//
// Time is cut into equal slots, and what comes in one slot becomes one moment. When the budget is spent the slots
// double in length, all of them, so a long run is thinned evenly. Joining two moments drops only what the later one
// hides, so every moment that is left shows what the run showed then, and the last shows its end.

import type { Moment } from "./recording.ts";

const FIRST_SLOT_MS = 40;
const MAX_MOMENTS = 1500;

interface Rules<Item> {
  /** For all moments but the newest. */
  budget: number;
  /** About how many bytes an item takes. */
  weigh(item: Item): number;
  /** An item hides an earlier one that has its key. */
  keyOf?(item: Item): unknown;
  /** Past this weight, a moment keeps only its end. */
  momentWeight?: number;
  /** The same, for moments in the older half of the budget, when it is spent. */
  oldMomentWeight?: number;
}

interface Weighed<Item> extends Moment<Item> {
  weights: number[];
  weight: number;
}

export class Track<Item> {
  private moments: Weighed<Item>[] = [];
  private slot = FIRST_SLOT_MS;
  private olderWeight = 0;

  constructor(private readonly rules: Rules<Item>) {}

  get newestAt(): number {
    return this.moments.at(-1)?.at ?? 0;
  }

  beginsMoment(at: number): boolean {
    return this.moments.length === 0 || Math.floor(at / this.slot) !== Math.floor(this.newestAt / this.slot);
  }

  add(at: number, item: Item, fresh: boolean): void {
    const weight = this.rules.weigh(item);
    this.place({ at, fresh, items: [item], weights: [weight], weight });
    if (this.olderWeight > this.rules.budget || this.moments.length > MAX_MOMENTS)
      this.fit(this.rules.budget);
  }

  /** A copy that is within this `part` of the budget. */
  take(part: number): Moment<Item>[] {
    const copy = Object.assign(new Track(this.rules), this);
    copy.moments = this.moments.map((old) => ({ ...old, items: [...old.items], weights: [...old.weights] }));
    copy.fit(part * this.rules.budget);
    return copy.moments.map(({ at, fresh, items }) => ({ at, fresh, items }));
  }

  private place(moment: Weighed<Item>): void {
    const newest = this.moments.at(-1);
    if (!newest || this.beginsMoment(moment.at)) {
      this.olderWeight += newest?.weight ?? 0;
      this.moments.push(moment);
    } else if (moment.fresh) Object.assign(newest, moment);
    else this.join(newest, moment);
  }

  private join(moment: Weighed<Item>, later: Weighed<Item>): void {
    const { keyOf, momentWeight } = this.rules;
    moment.at = later.at;
    later.items.forEach((item, index) => {
      const hidden = keyOf ? moment.items.findIndex((old) => keyOf(old) === keyOf(item)) : -1;
      const [place, weight] = [hidden < 0 ? moment.items.length : hidden, later.weights[index] ?? 0];
      moment.weight += weight - (moment.weights[place] ?? 0);
      moment.items[place] = item;
      moment.weights[place] = weight;
    });
    if (momentWeight) keepEnd(moment, momentWeight);
  }

  private fit(budget: number): void {
    while (this.olderWeight > budget || this.moments.length > MAX_MOMENTS) {
      const { moments } = this;
      const { oldMomentWeight } = this.rules;
      let newer = 0;
      for (const moment of oldMomentWeight ? moments.toReversed() : []) {
        if (newer > budget / 2) keepEnd(moment, oldMomentWeight ?? 0);
        newer += moment.weight;
      }
      this.slot *= 2;
      this.moments = [];
      this.olderWeight = 0;
      for (const moment of moments) this.place(moment);
    }
  }
}

function keepEnd<Item>(moment: Weighed<Item>, most: number): void {
  let dropped = 0;
  while (moment.weight > most && dropped < moment.items.length - 1) {
    moment.weight -= moment.weights[dropped++] ?? 0;
  }
  if (dropped === 0) return;
  moment.items.splice(0, dropped);
  moment.weights.splice(0, dropped);
  moment.fresh = true;
}
