import type { History } from "../../protocol/history.ts";
import { Button } from "../../ui/Button.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import type { Timeline } from "./model.ts";
import "./history.css";

const count = (step: number) => step.toLocaleString("en");
const listed = (words: readonly string[]) => new Intl.ListFormat("en-GB").format(words);

/** A slider over the snapshots, each as far from the next, and what can be done with the one that it is on. */
export function HistoryScrubber({ timeline, history }: { timeline: Timeline; history: History }) {
  const { steps, unit, shown, kept, left, notice } = history;
  const wanted = timeline.wanted.value;
  const last = steps.length - 1;
  const end = steps[last] ?? 0;
  const at =
    wanted === null
      ? last
      : Math.max(
          steps.findLastIndex((step) => step <= wanted),
          0,
        );
  const place = `${unit} ${count(steps[at] ?? 0)} of ${count(end)}`;
  const isThere = wanted !== null && shown?.step === steps[at];

  function move(to: number): void {
    timeline.ask("show", to < last ? (steps[to] ?? 0) : null);
  }

  return (
    <div class="history" data-testid="history" data-shown={shown?.step ?? "end"}>
      {(wanted !== null || notice) && (
        <div class="history-details">
          {wanted !== null && (
            <>
              <p class="history-note">
                {shown
                  ? `Rewinds ${listed([...kept, "the random generators"])}. Not rewound: ${listed([...left, "other variables"])}.`
                  : `Waiting for the present ${unit} to end…`}
              </p>
              <div class="history-actions">
                <Button class="primary" disabled={!isThere} onClick={() => timeline.ask("branch")}>
                  Branch from here
                </Button>
                <Button onClick={() => timeline.ask("resume")}>Back to the end</Button>
              </div>
            </>
          )}
          {notice && (
            <p class="history-notice" role="status">
              {notice}
            </p>
          )}
        </div>
      )}
      {/* Its key keeps it the same element when the details open, or a drag would end there. */}
      <div key="track" class="history-track">
        <input
          type="range"
          aria-label="Rewind"
          min={0}
          max={last}
          value={at}
          disabled={last === 0}
          aria-valuetext={place}
          style={{ "--filled": `${last ? (100 * at) / last : 100}%` }}
          onPointerDown={() => wanted === null && last > 0 && timeline.ask("show", null)}
          onInput={(event) => move(event.currentTarget.valueAsNumber)}
        />
        <span class="history-place" style={{ minWidth: `${unit.length + 4 + 2 * count(end).length}ch` }}>
          {place}
        </span>
        <IconButton
          icon="download"
          label={`Save this ${unit} as a checkpoint`}
          onClick={() => timeline.ask("save")}
        />
      </div>
    </div>
  );
}
