// Plays a recording on a stage of its own. Going forward shows the moments passed; going back starts again from
// nothing. Either way it begins at the last fresh moment, so a picture drawn bit by bit is whole at any time.

import { Watched } from "../lib/watched.ts";
import { appendOutput, type ConsolePiece, emptyLog } from "../stage/console.ts";
import { Stage } from "../stage/stage.ts";
import { type Moment, NUMBERS_PER_POINT, type RecordedSeries, type Recording } from "./recording.ts";

/** A longer run starts at a speed that brings it under this. */
const LONGEST_SHOWING_MS = 45_000;
/** A hidden tab gets no frames, and must not skip ahead when it is shown again. */
const LONGEST_FRAME_MS = 250;
const BEFORE_ALL = -1;

export class Player extends Watched {
  readonly stage = new Stage();
  readonly speeds = [0.5, 1, 2, 4];
  speed = 1;
  time = BEFORE_ALL;
  isPlaying = false;
  console = emptyLog;
  /** The reader has tried a control or the canvas, which a recording cannot answer. */
  wasTried = false;

  private request = 0;

  constructor(readonly recording: Recording) {
    super();
    while (recording.duration / this.speed > LONGEST_SHOWING_MS) this.speed *= 2;
    this.speeds = [...new Set([...this.speeds, this.speed / 2, this.speed, this.speed * 2])].sort(
      (a, b) => a - b,
    );
    this.stage.onInput = ({ kind }) => {
      if (kind !== "choice" && kind !== "down") return;
      this.wasTried = true;
      this.pause();
    };
    this.seek(0);
  }

  get isAtEnd(): boolean {
    return this.time >= this.recording.duration;
  }

  /** Plays, unless the reader has asked for less motion: they get the result instead. */
  open(): void {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) this.seek(this.recording.duration);
    else this.play();
  }

  play(): void {
    this.pause();
    // The controls go back to what the recording says, since the picture will follow that.
    this.stage.controls.forgetChoices();
    const time = this.isAtEnd ? 0 : this.time;
    if (this.wasTried) this.rewind();
    this.wasTried = false;
    this.isPlaying = true;
    this.seek(time);
    let before: number | undefined;
    const advance = (now: number) => {
      this.request = requestAnimationFrame(advance);
      this.seek(this.time + this.speed * Math.min(now - (before ?? now), LONGEST_FRAME_MS));
      before = now;
      if (this.isAtEnd) this.pause();
    };
    this.request = requestAnimationFrame(advance);
  }

  pause(): void {
    cancelAnimationFrame(this.request);
    this.isPlaying = false;
    this.changed();
  }

  setSpeed(speed: number): void {
    this.speed = speed;
    this.changed();
  }

  seek(wanted: number): void {
    const { stage, recording } = this;
    const time = Math.max(0, Math.min(wanted, recording.duration));
    const logScaled = stage.charts.shown.filter(({ isLog }) => isLog).map(({ title }) => title);
    if (time < this.time) this.rewind();
    const passed = <Item>(moments: Moment<Item>[]) => between(moments, this.time, time);

    const drawn = passed(recording.canvas);
    if (drawn.fresh) stage.painter.reset();
    const figures = passed(recording.figures);
    if (figures.fresh) stage.figures = [];
    const others = [...passed(recording.controls).items, ...passed(recording.inspections).items];
    for (const message of [...drawn.items, ...figures.items, ...others]) stage.receive(message);

    const series = recording.series.flatMap((each) => logged(each, this.time, time));
    if (series.length > 0) stage.receive({ type: "scalars", series });
    for (const chart of stage.charts.shown) chart.isLog = logScaled.includes(chart.title);

    const printed = passed(recording.console);
    if (printed.items.length > 0)
      this.console = appendOutput(this.console, joined(printed.items), printed.fresh);
    this.time = time;
    this.changed();
  }

  private rewind(): void {
    this.stage.charts.clear();
    this.stage.reset();
    this.console = emptyLog;
    this.time = BEFORE_ALL;
  }
}

/** What it takes to get from just after `from` to `to`. */
function between<Item>(moments: Moment<Item>[], from: number, to: number): Omit<Moment<Item>, "at"> {
  const countUpTo = (time: number) => upTo(time, moments.length, (index) => moments[index]?.at);
  const passed = moments.slice(countUpTo(from), countUpTo(to));
  const start = passed.findLastIndex(({ fresh }) => fresh);
  return { fresh: start >= 0, items: passed.slice(Math.max(start, 0)).flatMap(({ items }) => items) };
}

function logged({ name, source, points }: RecordedSeries, from: number, to: number) {
  const count = points.length / NUMBERS_PER_POINT;
  const endOf = (time: number) =>
    NUMBERS_PER_POINT * upTo(time, count, (index) => points[NUMBERS_PER_POINT * index]);
  const pairs = points.subarray(endOf(from), endOf(to)).filter((_, at) => at % NUMBERS_PER_POINT > 0);
  return pairs.length > 0 ? [{ name, source, points: pairs }] : [];
}

/** How many of `count` things, in order of time, have come by `time`. */
function upTo(time: number, count: number, timeOf: (index: number) => number | undefined): number {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((timeOf(middle) ?? 0) <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The console's cost is by the piece. */
function joined(pieces: ConsolePiece[]): ConsolePiece[] {
  const fewer: ConsolePiece[] = [];
  for (const piece of pieces) {
    const last = fewer.at(-1);
    if (last?.stream === piece.stream) last.text += piece.text;
    else fewer.push({ ...piece });
  }
  return fewer;
}
