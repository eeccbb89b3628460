import type { Workspace } from "../projects/workspace.ts";
import { sizeText } from "../protocol/limits.ts";
import type { RunState } from "../run/state.ts";
import { SaveStatus } from "./SaveStatus.tsx";
import "./status.css";

const FRAMES_GO_ON = "Frames keep this script running: it defines update() or draw()";
const TIERS = {
  python: "The prepared step runs its Python each time. Its .stats say why",
  flat: "The server replays the prepared step one call at a time. Its .stats say why it is not compiled",
  compiling: "The server replays the prepared step one call at a time, and is compiling it meanwhile",
  compiled: "The prepared step runs as compiled code. ui.inspect(prepared) shows that code",
};
const rounded = (number: number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });

export function StatusBar({ state, workspace }: { state: RunState; workspace: Workspace }) {
  const isOpening =
    workspace.tasks.opening.value > 0 || (state.word === "ready" && !workspace.state.project.value);
  const word = isOpening ? "loading" : state.word;
  const { steps, memory, trip, tier } = state.meters.value;
  const isWaiting =
    word === "loading" || state.stopping.value || (state.isActive && state.status.value !== "");
  const [amount, unit] = sizeText(memory ?? 0).split(" ");
  const text = word === "loading" ? loadingDetail(state) : detail(state);
  return (
    <footer class="status-bar" data-state={word}>
      <span
        class="state"
        data-testid="state"
        data-state={word}
        data-paused={state.paused.value}
        role="status"
      >
        <span class={state.paused.value ? "unseen" : undefined}>{word}</span>
      </span>
      {isWaiting && <span class="waiting" role="progressbar" aria-label={text || "Loading"} />}
      <span class="clipped spacer" data-testid="status" title={text}>
        {text}
      </span>
      <SaveStatus workspace={workspace} />
      {steps !== null && !state.held.value && (
        <span class="meter" data-testid="steps" title="Optimizer steps and prepared steps">
          <b>{rounded(steps)}</b> steps/s
        </span>
      )}
      {tier !== null && (
        <span class="meter" data-testid="tier" title={TIERS[tier]}>
          {tier}
        </span>
      )}
      {memory !== null && (
        <span class="meter wide-only" data-testid="memory" title="Memory that this run's engine uses">
          <b>{amount}</b> {unit} memory
        </span>
      )}
      {trip !== null && (
        <span class="meter wide-only" data-testid="trip" title="A recent wait for an answer from the engine">
          <b>{trip < 10 ? trip.toFixed(1) : rounded(Math.round(trip))}</b> ms round trip
        </span>
      )}
      <span class="backend clipped" title={`Where tensors live and are computed: ${state.backend.value}`}>
        <span class="wide-only">{/^.*? on /.exec(state.backend.value)?.[0]}</span>
        {state.backend.value.replace(/^.*? on /, "")}
      </span>
    </footer>
  );
}

function detail(state: RunState): string {
  if (state.reconnecting.value) return "Reconnecting";
  if (state.stopping.value) return "Stopping";
  if (state.paused.value) return state.held.value ? "Paused" : "Pausing";
  if (state.prompting.value) return "Waiting for input";
  if (state.work.value.length > 1 && !state.hasFrames.value && !state.status.value) {
    return `${state.work.value.length - 1} more to run when this ends`;
  }
  if (state.phase.value === "running" && !state.hasFrames.value) return state.status.value;
  return state.status.value || state.failure.value?.message || (state.hasFrames.value ? FRAMES_GO_ON : "");
}

function loadingDetail(state: RunState): string {
  const [python, fetchedBytes] = [state.python.value, state.fetchedBytes.value];
  if (python === "booting") return "Starting Python";
  if (python !== "fetching") return state.phase.value === "starting" ? "Starting an engine" : "";
  return fetchedBytes ? `Fetching Python: ${(fetchedBytes / 1e6).toFixed(1)} MB` : "Fetching Python";
}
