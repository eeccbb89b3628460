// The value axis. A diverging loss passes through every magnitude, so the plot only ever sees shares of its height.

import { brief } from "../../lib/format.ts";

const MARGIN = 0.06;

export interface Axis {
  /** From 0 at the bottom to 1 at the top. */
  place(value: number): number;
  ticks: { place: number; text: string }[];
}

export function axisOf(least: number, most: number, isLog: boolean, tickCount: number): Axis {
  if (!(least <= most)) return axisOf(isLog ? 0.1 : 0, 1, isLog, tickCount);
  if (most / 2 - least / 2 <= 1e-12 * Math.abs(most) + 1e-300) {
    const room = Math.abs(most) / 10 > 1e-300 ? Math.abs(most) / 10 : 1;
    [least, most] = [
      least - room > 0 || !isLog ? least - room : least,
      Math.min(most + room, Number.MAX_VALUE),
    ];
  }
  // Halved, so that no difference overflows.
  const even = isLog ? Math.log10 : (value: number) => value / 2;
  const [low, span] = [even(least), even(most) - even(least)];
  const place = (value: number) => MARGIN + ((1 - 2 * MARGIN) * (even(value) - low)) / span;
  const values = isLog && span > 0.7 ? logTicks(low, span, tickCount) : evenTicks(least, most, tickCount);
  const ticks = values.map((value) => ({ place: place(value), text: tickText(value, 12) }));
  return { place, ticks: ticks.filter((tick) => tick.place >= 0 && tick.place <= 1) };
}

export function tickText(value: number, digits: number): string {
  const size = Math.abs(value);
  const [unit, letter] = size >= 1e6 ? [1e6, "M"] : [1e3, "k"];
  return size >= 1e4 && size < 1e9 ? brief(value / unit, digits) + letter : brief(value, digits);
}

function evenTicks(least: number, most: number, count: number): number[] {
  const rough = most / count - least / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((times) => times * power * 1.25 >= rough) ?? 10);
  const first = Math.floor(least / step);
  return Array.from({ length: 2 * count + 2 }, (_, index) => (first + index) * step);
}

function logTicks(low: number, span: number, count: number): number[] {
  const stride = Math.ceil(span / count);
  const multiples = 3 * span <= count + 1 ? [1, 2, 5] : span < 2 ? [1, 3] : [1];
  const first = Math.floor(low / stride) * stride;
  const powers = Array.from({ length: count + 2 }, (_, index) => first + index * stride);
  return powers.flatMap((power) => multiples.map((times) => Number(`${times}e${power}`)));
}
