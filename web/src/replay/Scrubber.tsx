import { IconButton } from "../ui/IconButton.tsx";
import { Select } from "../ui/Select.tsx";
import type { Player } from "./player.ts";
import { NUMBERS_PER_POINT, type Recording } from "./recording.ts";
import "./replay.css";

const POSITIONS = 1000;
const ENDINGS = { running: "", finished: "", failed: "The run failed.", stopped: "The run was stopped." };

/** Play or pause, the place in the recording, and the speed. */
export function Scrubber({ player }: { player: Player }) {
  const time = player.time.value;
  const isPlaying = player.isPlaying.value;
  const { duration } = player.recording;
  const position = duration > 0 ? Math.round((POSITIONS * time) / duration) : POSITIONS;
  const action = isPlaying ? "Pause the recording" : player.isAtEnd ? "Play again" : "Play the recording";

  function move(to: number): void {
    player.pause();
    player.seek((duration * to) / POSITIONS);
  }

  return (
    <div class="scrubber" data-testid="replay" data-playing={isPlaying}>
      <IconButton
        icon={isPlaying ? "pause" : player.isAtEnd ? "undo" : "play"}
        label={action}
        onClick={() => (isPlaying ? player.pause() : player.play())}
      />
      <input
        type="range"
        aria-label="Place in the recording"
        min={0}
        max={POSITIONS}
        value={position}
        aria-valuetext={`${clock(time, duration)} of ${clock(duration)}`}
        style={{ "--filled": `${(100 * position) / POSITIONS}%` }}
        onInput={(event) => move(event.currentTarget.valueAsNumber)}
      />
      <span class="scrubber-time">
        {clock(time, duration)}
        <span class="faint"> / {clock(duration)}</span>
      </span>
      <Select
        aria-label="Speed"
        value={player.speed.value}
        options={player.speeds.map((speed) => [speed, `${speed}×`] as const)}
        onChange={(speed) => (player.speed.value = speed)}
      />
    </div>
  );
}

/** Minutes and seconds, with tenths if the `whole` is short. */
export function clock(milliseconds: number, whole = milliseconds): string {
  const seconds = Math.floor(milliseconds / 1000);
  const tenths = whole < 10_000 ? `.${Math.floor(milliseconds / 100) % 10}` : "";
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}${tenths}`;
}

/** What a reader should know before trusting the recording. */
export function caveatsOf({ edited, byHand, ending, series, runs, duration }: Recording): string[] {
  const total = (counts: number[]) => counts.reduce((sum, count) => sum + count, 0);
  const kept = total(series.map(({ points }) => points.length / NUMBERS_PER_POINT));
  const logged = total(series.map((each) => each.logged));
  return [
    edited ? "The code was edited after this was recorded, or its arguments were." : "",
    byHand ? "Cells or lines at the prompt were run by hand." : "",
    ENDINGS[ending],
    // Nothing was recorded, and the link has only the runs that were ticked.
    duration === 0 && ending === "running"
      ? "These charts are of earlier runs, whose code may have differed."
      : "",
    runs.some(({ settings }) => settings.some(({ kind }) => kind === "code"))
      ? "The runs in the table differ in code, which the link does not have."
      : "",
    kept < logged ? `Charts show ${kept.toLocaleString("en")} of ${logged.toLocaleString("en")} values.` : "",
  ].filter(Boolean);
}
