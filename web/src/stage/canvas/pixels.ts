// Colours the levels of an image or a heatmap.

import type { Pixels } from "../../protocol/drawing.ts";

const TOP_LEVEL = 254;
const MAX_RAMPS = 64;

const ramps = new Map<string, Uint32Array>();

export function imageOf({ width, height, levels, stops }: Pixels): ImageData {
  const image = new ImageData(width, height);
  const { data } = image;
  const size = width * height;
  if (stops.length > 0) {
    const [ramp, words] = [rampOf(stops), new Uint32Array(data.buffer)];
    for (let at = 0; at < size; at++) words[at] = ramp[levels[at] ?? 0] ?? 0;
    return image;
  }
  const plane = levels.length === size ? 0 : size;
  const hasAlpha = levels.length === 4 * size;
  for (let at = 0; at < size; at++) {
    data[4 * at] = levels[at] ?? 0;
    data[4 * at + 1] = levels[at + plane] ?? 0;
    data[4 * at + 2] = levels[at + 2 * plane] ?? 0;
    data[4 * at + 3] = hasAlpha ? (levels[at + 3 * plane] ?? 0) : 255;
  }
  return image;
}

/** A pixel for each level. The one above the top, which is NaN, stays transparent. */
function rampOf(stops: string[]): Uint32Array {
  const key = stops.join();
  const known = ramps.get(key);
  if (known) return known;
  const colors = stops.map(channelsOf);
  const bytes = new Uint8ClampedArray(4 * 256);
  for (let level = 0; level <= TOP_LEVEL; level++) {
    const place = (level / TOP_LEVEL) * (colors.length - 1);
    const [below = [], above = []] = [colors[Math.floor(place)], colors[Math.ceil(place)]];
    bytes.set(
      below.map((from, channel) => from + ((above[channel] ?? 0) - from) * (place % 1)),
      4 * level,
    );
  }
  if (ramps.size >= MAX_RAMPS) ramps.clear();
  const ramp = new Uint32Array(bytes.buffer);
  ramps.set(key, ramp);
  return ramp;
}

function channelsOf(hex: string): number[] {
  const digits = hex.length <= 5 ? hex.slice(1).replace(/./g, "$&$&") : hex.slice(1);
  return [0, 2, 4, 6].map((at) => Number.parseInt(digits.slice(at, at + 2) || "ff", 16));
}
