import { sizeText } from "../protocol/limits.ts";
import { isActive, stateWord } from "../run/state.ts";
import type { State } from "./state.ts";
import type { ViewProps } from "./view.ts";
import "./status.css";

const SAVE_WORDS = { unedited: "", saving: "Saving…", saved: "Saved in this browser", failed: "Not saved" };
const FRAMES_GO_ON = "Frames keep this script running: it defines update() or draw()";
const ROUNDED = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export function StatusBar({ state }: ViewProps) {
  const word = stateWord(state);
  const { steps, memory, trip } = state.meters;
  const isWaiting = word === "loading" || state.stopping || (isActive(state) && state.status !== "");
  const [amount, unit] = sizeText(memory ?? 0).split(" ");
  const text = detail(state);
  return (
    <footer class="status-bar">
      <span class="state" data-testid="state" data-state={word} data-paused={state.paused} role="status">
        <span class={state.paused ? "unseen" : undefined}>{word}</span>
      </span>
      {isWaiting && <span class="waiting" role="progressbar" aria-label={text || "Loading"} />}
      <span class="clipped spacer" data-testid="status" title={text}>
        {text}
      </span>
      <span class="save wide-only" data-save={state.save}>
        {SAVE_WORDS[state.save]}
      </span>
      {steps !== null && !state.held && (
        <span class="meter" data-testid="steps" title="Optimizer steps and prepared steps">
          <b>{ROUNDED.format(steps)}</b> steps/s
        </span>
      )}
      {memory !== null && (
        <span class="meter wide-only" data-testid="memory" title="Memory that this run's engine uses">
          <b>{amount}</b> {unit} memory
        </span>
      )}
      {trip !== null && (
        <span class="meter wide-only" data-testid="trip" title="A recent wait for an answer from the engine">
          <b>{trip < 10 ? trip.toFixed(1) : ROUNDED.format(Math.round(trip))}</b> ms round trip
        </span>
      )}
      <span class="backend clipped" title={`Where tensors live and are computed: ${state.backend}`}>
        <span class="wide-only">{/^.*? on /.exec(state.backend)?.[0]}</span>
        {state.backend.replace(/^.*? on /, "")}
      </span>
    </footer>
  );
}

function detail(state: State): string {
  if (stateWord(state) === "loading") return awaited(state);
  if (state.stopping) return "Stopping. Press Stop again to end Python at once";
  if (state.paused) return state.held ? "Paused" : "Pausing";
  if (state.prompting) return "Waiting for input";
  if (state.work.length > 1 && !state.hasFrames && !state.status) {
    return `${state.work.length - 1} more to run when this ends`;
  }
  if (state.run === "running" && !state.hasFrames) return state.status;
  return state.status || state.failure?.message || (state.hasFrames ? FRAMES_GO_ON : "");
}

function awaited({ python, fetchedBytes, run }: State): string {
  if (python === "booting") return "Starting Python";
  if (python !== "fetching") return run === "starting" ? "Starting an engine" : "";
  return fetchedBytes ? `Fetching Python: ${(fetchedBytes / 1e6).toFixed(1)} MB` : "Fetching Python";
}
