// Turns a picture's values into one byte each, by the rule of the engine's `drawable`.

/** The values at level 0 and at the top level, or null for the least and greatest finite ones; and that level. */
export type Scale = [low: number | null, high: number | null, top: number];

const NAN_LEVEL = 255;

export function levelsOf(values: Float32Array, [givenLow, givenHigh, top]: Scale): Uint8Array {
  let [least, most] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  if (givenLow === null || givenHigh === null) {
    for (const value of values) {
      if (!Number.isFinite(value)) continue;
      if (value < least) least = value;
      if (value > most) most = value;
    }
  }
  const [low, high] = [givenLow ?? least, givenHigh ?? most];
  const middle = Math.fround(givenLow ?? high);
  const levels = new Uint8Array(values.length);
  for (let at = 0; at < values.length; at++) {
    const value = values[at] ?? 0;
    const share = high > low ? (value - low) / (high - low) : (Math.sign(value - middle) || 0) / 2 + 0.5;
    if (Number.isNaN(value)) levels[at] = top < NAN_LEVEL ? NAN_LEVEL : 0;
    else levels[at] = Math.min(Math.max(share, 0), 1) * top + 0.5;
  }
  return levels;
}
