// What a script tells the stage, what the stage tells the script, and the limits on it. All of it is plain data.

import type { Inspection } from "./inspection.ts";

export const STAGE_LIMITS = {
  canvasSide: 4096,
  batchShapes: 10_000,
  /** Pixels' channels and points' coordinates, in all. */
  batchNumbers: 8 * 2 ** 20,
  points: 100_000,
  colorChars: 100,
  colorStops: 256,
  textChars: 1000,
  figureSide: 4096,
  figureBytes: 70_000_000,
  controls: 100,
  options: 500,
  /** Python allows 100 characters, each of which may count twice here. */
  labelChars: 200,
  signatureChars: 2000,
  nameChars: 200,
  batchScalars: 20_000,
} as const;

/** The same numbers as in torchyard_client/stage/shapes.py. */
export const [CLEAR, RECT, CIRCLE, LINE, TEXT, BUTTON, IMAGE, POINTS, POLYLINE] = [0, 1, 2, 3, 4, 5, 6, 7, 8];

/** A kind, then four numbers whose meaning depends on it. */
export const NUMBERS_PER_SHAPE = 5;

export interface Label {
  kind: "label";
  color: string;
  text: string;
  align: "left" | "center" | "right";
  mono: boolean;
}

/** A heatmap has `stops`, which colour levels 0 to 254. Its level 255 is NaN. */
export interface Pixels {
  kind: "pixels";
  width: number;
  height: number;
  /** One, three or four planes. */
  levels: Uint8Array;
  stops: string[];
  smooth: boolean;
}

export interface Dots {
  kind: "dots";
  xy: Float32Array;
  colors: string[];
  /** Each point's index into `colors`. Empty if there is one colour. */
  uses: Uint32Array;
}

/** What a shape has besides its numbers. Most have just a colour. One whose tensor failed has nothing. */
export type Detail =
  | string
  | Label
  | Pixels
  | Dots
  | { kind: "pen"; color: string; width: number }
  | { kind: "path"; color: string; xy: Float32Array }
  | null;

/** One that begins with CLEAR is a whole picture. Any other goes on top of what is there. */
export interface Drawing {
  type: "drawing";
  width: number;
  height: number;
  numbers: Float32Array;
  /** Each shape's index into `details`. */
  uses: Uint16Array;
  details: Detail[];
}

export interface Figure {
  type: "figure";
  /** A later figure with the same id takes this one's place. */
  id: number;
  png: Uint8Array<ArrayBuffer>;
  /** In CSS pixels. */
  width: number;
  title: string;
}

/** A select's value is its option's text. */
export type ControlValue = number | string | boolean;

export interface SliderForm {
  kind: "slider";
  low: number;
  high: number;
  /** Zero for any value. */
  step: number;
  log: boolean;
  whole: boolean;
}

export type ControlForm =
  SliderForm | { kind: "select"; options: string[] } | { kind: "checkbox" | "action" };

export type Control = ControlForm & {
  label: string;
  group: string;
  shown: boolean;
  value: ControlValue;
  default: ControlValue;
  /** Equal between runs unless the control's line was edited. */
  signature: string;
};

/** All of a run's controls, replacing those listed before. */
export interface Controls {
  type: "controls";
  controls: Control[];
  /** That of the last choice which the script has heard. */
  revision: number;
}

export interface Series {
  name: string;
  /** A SummaryWriter's folder, or nothing. */
  source: string;
  /** A step, its value, the next step, and so on. */
  points: Float64Array;
}

export interface Scalars {
  type: "scalars";
  series: Series[];
}

export type StageMessage = Drawing | Figure | Controls | Scalars | Inspection;

export type CanvasInput =
  | { kind: "move" | "down" | "up"; x: number; y: number }
  | { kind: "keydown" | "keyup"; key: string }
  | { kind: "blur" };

/** A control was set, or an action pressed. With a signature, it is only for a control that has that one. */
export interface Choice {
  kind: "choice" | "press";
  label: string;
  value: ControlValue;
  signature: string | null;
  revision: number;
}

/** "painted" acknowledges a drawing or an inspection. */
export type StageInput = CanvasInput | Choice | { kind: "painted" };

/** What a run is told before its first line. */
export interface StageOpening {
  choices: Choice[];
}
