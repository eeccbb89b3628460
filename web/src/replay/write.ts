// Writes a recording in the stored format, before compression.

import type { Detail, Drawing } from "../protocol/drawing.ts";
import { STAGE_LIMITS } from "../protocol/limits.ts";
import type { Control } from "../protocol/stage.ts";
import {
  FORMAT,
  type Index,
  type Index2,
  type Span,
  type StoredControl,
  type StoredDrawing,
  type StoredMoment,
  type StoredStyle,
} from "./format.ts";
import type { Moment, Recording } from "./recording.ts";
import { storedShapes } from "./shapes.ts";

type Put = (array: ArrayBufferView) => Span;

/** The oldest format that can hold it. */
export const versionOf = ({ runs }: Recording) => (runs.length > 0 ? 2 : 1);

export function writeRecording(recording: Recording): Blob {
  const arrays: ArrayBufferView[] = [];
  let end = 0;
  const put: Put = (array) => {
    arrays.push(array);
    end += array.byteLength;
    return [end - array.byteLength, array.byteLength];
  };

  const { duration, ending, backend, edited, byHand, written } = recording;
  const version = versionOf(recording);
  const index: Index | Index2 = {
    ...{ duration, ending, backend, edited, byHand, written },
    canvas: stored(recording.canvas, (each) => drawing(each, put)),
    controls: stored(recording.controls, ({ controls }) =>
      controls.filter(({ shown }) => shown).map(control),
    ),
    figures: stored(recording.figures, ({ id, width, title, png }) => ({ id, width, title, png: put(png) })),
    inspections: stored(recording.inspections, ({ name, label, text, notes, view }) => {
      return { name, label, text, notes, view };
    }),
    console: stored(recording.console, ({ stream, text }) => [stream, text]),
    series: recording.series.map(({ name, source, logged, points, run }) => {
      return { name, source, logged, points: put(points), ...(version > 1 && { run }) };
    }),
    ...(version > 1 && { runs: recording.runs }),
  };

  // One part, since a blob of many thousands is slow to make and to read.
  const bytes = new Uint8Array(end);
  let at = 0;
  for (const { buffer, byteOffset, byteLength } of arrays) {
    bytes.set(new Uint8Array(buffer, byteOffset, byteLength), at);
    at += byteLength;
  }
  return new Blob([JSON.stringify({ format: FORMAT, version, ...index }), "\n", bytes]);
}

function stored<Item, Stored>(
  moments: Moment<Item>[],
  store: (item: Item) => Stored,
): StoredMoment<Stored>[] {
  return moments.map(({ at, fresh, items }) => ({ at, fresh, items: items.map(store) }));
}

function drawing({ width, height, numbers, uses, details }: Drawing, put: Put): StoredDrawing {
  const styles = details.map((each) => style(each, put));
  return { width, height, shapes: put(storedShapes(numbers)), uses: put(uses), styles };
}

function style(detail: Detail, put: Put): StoredStyle {
  if (detail === null || typeof detail === "string") return detail;
  switch (detail.kind) {
    case "pen":
      return { kind: "pen", color: detail.color, width: detail.width };
    case "label":
      return {
        kind: "label",
        color: detail.color,
        text: detail.text,
        align: detail.align,
        mono: detail.mono,
      };
    case "pixels": {
      const { width, height, stops, smooth } = detail;
      return { kind: "pixels", width, height, levels: put(detail.levels), stops, smooth };
    }
    case "dots":
      return { kind: "dots", xy: put(detail.xy), colors: detail.colors, uses: put(detail.uses) };
    case "path":
      return { kind: "path", color: detail.color, xy: put(detail.xy) };
  }
}

/** A recording's labels are what it shows, and differ. Nobody can type in it, so a text box is a menu of one. */
function control(given: Control, index: number, all: Control[]): StoredControl {
  const captionOf = ({ label, text = label }: Control) => text.slice(0, STAGE_LIMITS.labelChars);
  const isTaken = all.slice(0, index).some((other) => captionOf(other) === captionOf(given));
  const label = isTaken
    ? `${captionOf(given).slice(0, STAGE_LIMITS.labelChars / 2)} #${index + 1}`
    : captionOf(given);
  const common = { label, group: given.group, value: given.value, default: given.default };
  if (given.kind === "text") {
    const value = String(given.value).slice(0, STAGE_LIMITS.labelChars);
    return { ...common, kind: "select", options: [value], value };
  }
  if (given.kind === "select") return { ...common, kind: "select", options: given.options };
  if (given.kind !== "slider") return { ...common, kind: given.kind };
  const { low, high, step, log, whole } = given;
  return { ...common, kind: "slider", low, high, step, log, whole };
}
