// Plays a recording on a stage of its own. Going forward shows the moments passed; going back starts again from
// nothing. Either way it begins at the last fresh moment, so a picture drawn bit by bit is whole at any time.

import { signal } from "@preact/signals";
import { appendOutput, type ConsolePiece, emptyLog } from "../stage/console.ts";
import { KeptRun } from "../stage/runs/list.ts";
import { Stage } from "../stage/stage.ts";
import { type Moment, NUMBERS_PER_POINT, type RecordedSeries, type Recording } from "./recording.ts";

/** A longer run starts at a speed that brings it under this. */
const LONGEST_SHOWING_MS = 45_000;
/** A hidden tab gets no frames, and must not skip ahead when it is shown again. */
const LONGEST_FRAME_MS = 250;
const BEFORE_ALL = -1;

export class Player {
  readonly stage = new Stage();
  readonly speeds = [0.5, 1, 2, 4];
  readonly speed = signal(1);
  readonly time = signal(BEFORE_ALL);
  readonly isPlaying = signal(false);
  readonly console = signal(emptyLog);
  /** The reader has tried a control or the canvas, which a recording cannot answer. */
  readonly wasTried = signal(false);

  private request = 0;
  /** They outlast a rewind, and so the reader's ticks do. */
  private readonly runs: { at: number; run: KeptRun }[];

  constructor(readonly recording: Recording) {
    const listed = recording.runs.map(({ at, number, name, origin, settings }) => {
      const run = Object.assign(new KeptRun(number), {
        name,
        settings,
        origin: origin ?? undefined,
        tick: true,
      });
      return { at, run };
    });
    this.runs = listed.length > 0 ? listed : [{ at: 0, run: new KeptRun(1) }];
    this.stage.charts.showsTable.value = true;
    this.rewind();
    let speed = 1;
    while (recording.duration / speed > LONGEST_SHOWING_MS) speed *= 2;
    this.speed.value = speed;
    this.speeds = [...new Set([...this.speeds, speed / 2, speed, speed * 2])].sort((a, b) => a - b);
    this.stage.onInput = ({ kind }) => {
      if (kind !== "choice" && kind !== "down") return;
      this.wasTried.value = true;
      this.pause();
    };
    this.seek(0);
  }

  get isAtEnd(): boolean {
    return this.time.value >= this.recording.duration;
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
    const time = this.isAtEnd ? 0 : this.time.value;
    if (this.wasTried.value) this.rewind();
    this.wasTried.value = false;
    this.isPlaying.value = true;
    this.seek(time);
    let before: number | undefined;
    const advance = (now: number) => {
      this.request = requestAnimationFrame(advance);
      this.seek(this.time.value + this.speed.value * Math.min(now - (before ?? now), LONGEST_FRAME_MS));
      before = now;
      if (this.isAtEnd) this.pause();
    };
    this.request = requestAnimationFrame(advance);
  }

  pause(): void {
    cancelAnimationFrame(this.request);
    this.isPlaying.value = false;
  }

  seek(wanted: number): void {
    const { stage, recording } = this;
    const time = Math.max(0, Math.min(wanted, recording.duration));
    const logScaled = stage.charts.shown.value.filter(({ isLog }) => isLog).map(({ title }) => title);
    if (time < this.time.value) this.rewind();
    const passed = <Item>(moments: Moment<Item>[]) => between(moments, this.time.value, time);

    const drawn = passed(recording.canvas);
    if (drawn.fresh) stage.painter.reset();
    const figures = passed(recording.figures);
    if (figures.fresh) stage.figures.value = [];
    const others = [...passed(recording.controls).items, ...passed(recording.inspections).items];
    for (const message of [...drawn.items, ...figures.items, ...others]) stage.receive(message);

    this.runs.forEach(({ at, run }, index) => {
      if (at > this.time.value && at <= time) stage.charts.begin(run, []);
      if (run !== stage.charts.present) return;
      const own = recording.series.filter((each) => each.run === index);
      stage.receive({ type: "scalars", series: own.flatMap((each) => logged(each, this.time.value, time)) });
    });
    for (const chart of stage.charts.shown.value) chart.isLog = logScaled.includes(chart.title);

    const printed = passed(recording.console);
    if (printed.items.length > 0)
      this.console.value = appendOutput(this.console.value, joined(printed.items), printed.fresh);
    this.time.value = time;
  }

  private rewind(): void {
    this.stage.charts.clear();
    this.stage.reset();
    this.stage.charts.runs.all = this.runs.map(({ run }) => Object.assign(run, { lines: [] }));
    this.console.value = emptyLog;
    this.time.value = BEFORE_ALL;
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
