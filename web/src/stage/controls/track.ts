// A slider's track has whole positions. These give the value at each, and the position of a value.

import { readNumber } from "../../lib/numbers.ts";
import type { SliderForm } from "../../protocol/stage.ts";

const POSITIONS_PER_DECADE = 20;
const LEAST_POSITIONS = 50;
/** On a slider that ends below this, 1,250 is meant as a fraction. */
const FAR_FROM_THOUSANDS = 100;

export interface Track {
  last: number;
  valueAt(position: number): number;
  positionOf(value: number): number;
}

export function trackOf(form: SliderForm): Track {
  return form.log ? logTrack(form) : evenTrack(form);
}

/** The nearest value that the slider can have. */
export function fitted(form: SliderForm, value: number): number {
  const within = Math.min(Math.max(value, form.low), form.high);
  if (!form.step) return form.whole ? Math.round(within) : within;
  const track = evenTrack(form);
  return track.valueAt(track.positionOf(within));
}

/** The number that was typed, with either decimal mark. Where both fit, as in 1,000, the slider decides. */
export function typedValue({ low, high, whole }: SliderForm, text: string): number | undefined {
  const readings = readNumber(text.trim().replace(/(?<=\d)_(?=\d)/g, ""));
  if (!readings || readings.unit) return undefined;
  const { ".": point, ",": comma } = readings;
  if (point === undefined || comma === undefined) return point ?? comma;
  // The page writes fractions with a point, so a point groups thousands only where there are no fractions.
  if (text.includes(".")) return whole ? comma : point;
  return whole || Math.max(-low, high) >= FAR_FROM_THOUSANDS ? point : comma;
}

function evenTrack({ low, high, step, whole }: SliderForm): Track {
  const size = step || (whole ? 1 : 10 ** Math.floor(Math.log10((high - low) / LEAST_POSITIONS))) || 1;
  // With a step of the script's own, the last value is on it. Otherwise it is `high`.
  const last = step ? Math.floor((high - low) / size + 1e-9) : Math.ceil((high - low) / size - 1e-9);
  const decimals = Math.min(Math.max(9 - Math.floor(Math.log10(size)), 0), 100);
  return {
    last,
    valueAt: (position) => Math.min(Number((low + position * size).toFixed(decimals)), high),
    positionOf: (value) => Math.min(Math.round((value - low) / size), last),
  };
}

function logTrack({ low, high, whole }: SliderForm): Track {
  const decades = Math.log10(high) - Math.log10(low);
  const last = Math.max(Math.round(decades * POSITIONS_PER_DECADE), POSITIONS_PER_DECADE);
  return {
    last,
    valueAt(position) {
      if (position <= 0 || position >= last) return position <= 0 ? low : high;
      const value = Number((low * 10 ** ((decades * position) / last)).toPrecision(decades < 1 ? 4 : 2));
      return Math.min(Math.max(whole ? Math.round(value) : value, low), high);
    },
    positionOf: (value) => Math.round(((Math.log10(value) - Math.log10(low)) / decades) * last) || 0,
  };
}
