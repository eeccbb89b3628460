// The values that were logged under one name, while its steps did not go back.

export type Point = [step: number, value: number];

export const keyOf = ({ name, source }: { name: string; source: string }) => JSON.stringify([name, source]);

/** Names such as "loss/train" and "loss/test" share a chart. */
export const titleOf = (name: string) => name.slice(0, Math.max(name.lastIndexOf("/"), 0)) || name;

export class Line {
  /** Both have room to spare. Steps never fall. */
  steps = new Float64Array(64);
  values = new Float64Array(64);
  length = 0;
  /** How many points its series had logged before this line's first. */
  start = 0;
  /** No longer so once its series has restarted within the run. */
  isLatest = true;
  notFinite = 0;
  firstNotFinite = 0;
  notPositive = 0;
  /** The indices of the first least and the first greatest value. NaN is neither, unless there is no other. */
  least = 0;
  most = 0;

  constructor(
    readonly name: string,
    readonly source: string,
    /** The number of its run. */
    readonly run: number,
    /** How often this series had gone back in its run before this line. */
    readonly restart: number,
  ) {}

  get lastStep(): number {
    return this.steps[this.length - 1] ?? Number.NEGATIVE_INFINITY;
  }

  pointAt(index: number): Point {
    return [this.steps[index] ?? 0, this.values[index] ?? 0];
  }

  /** Its first points, as a message has them: a step, its value, and so on. */
  points(count = this.length): Float64Array {
    return new Float64Array(2 * count).map((_, at) => (at % 2 ? this.values : this.steps)[at >> 1] ?? 0);
  }

  add(step: number, value: number): void {
    if (this.length === this.steps.length) {
      this.steps = doubled(this.steps);
      this.values = doubled(this.values);
    }
    const at = this.length++;
    this.steps[at] = step;
    this.values[at] = value;
    if (!Number.isFinite(value) && this.notFinite++ === 0) this.firstNotFinite = step;
    if (value <= 0 && Number.isFinite(value)) this.notPositive += 1;
    if (Number.isNaN(value)) return;
    if (!(value >= (this.values[this.least] ?? 0))) this.least = at;
    if (!(value <= (this.values[this.most] ?? 0))) this.most = at;
  }
}

export function doubled(numbers: Float64Array): Float64Array<ArrayBuffer> {
  const larger = new Float64Array(2 * numbers.length);
  larger.set(numbers);
  return larger;
}
