import { stateWord } from "../run/state.ts";
import type { State } from "../state/state.ts";
import type { ViewProps } from "./view.ts";

const SAVE_WORDS = { unedited: "", saving: "Saving…", saved: "Saved in this browser", failed: "Not saved" };
const PYTHON_WORDS = { fetching: "Fetching Python", booting: "Starting Python", ready: "", broken: "" };

export function StatusBar({ state }: ViewProps) {
  const word = stateWord(state);
  return (
    <footer class="status-bar">
      <span class="state" data-testid="state" data-state={word} role="status">
        {word}
      </span>
      <span class="clipped spacer" data-testid="status">
        {detail(state)}
      </span>
      <span class="save wide-only" data-save={state.save}>
        {SAVE_WORDS[state.save]}
      </span>
      <span class="backend" title="Where tensors live and are computed">
        {state.backend}
      </span>
    </footer>
  );
}

function detail(state: State): string {
  if (stateWord(state) === "loading") return PYTHON_WORDS[state.python];
  if (state.prompting) return "Waiting for input";
  return state.failure?.message ?? state.status;
}
