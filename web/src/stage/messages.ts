// What a script tells the stage, what the stage tells the script, and the limits on it. All of it is plain data.

export const STAGE_LIMITS = {
  canvasSide: 4096,
  batchShapes: 10_000,
  colorChars: 100,
  textChars: 1000,
  figureSide: 4096,
  figureBytes: 70_000_000,
} as const;

/** A kind, then four numbers whose meaning depends on it. */
export const NUMBERS_PER_SHAPE = 5;

export interface Drawing {
  type: "drawing";
  width: number;
  height: number;
  numbers: Float64Array;
  colors: string[];
  texts: string[];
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

export type StageMessage = Drawing | Figure;

export type CanvasInput =
  | { kind: "move" | "down" | "up"; x: number; y: number }
  | { kind: "keydown" | "keyup"; key: string }
  | { kind: "blur" };

export type StageInput = CanvasInput | { kind: "painted" };

/** By label. A select's value is its option's text. */
export type ControlValues = Record<string, number | string | boolean>;

/** What a run is told before its first line. */
export interface StageOpening {
  controls: ControlValues;
}
