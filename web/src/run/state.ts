// The part of the page's state that is about Python and its run.

import type { Failure, Meters, Mode, Work } from "../protocol/sandbox.ts";
import { appendOutput, type ConsoleLog, type ConsolePiece, emptyLog } from "../stage/console.ts";

export type Ending = "finished" | "failed" | "stopped";
export type RunPhase = "none" | "starting" | "queued" | "running" | Ending;
export type PythonPhase = "fetching" | "booting" | "ready" | "broken";

export interface RunState {
  python: PythonPhase;
  /** How much of Python has been downloaded. */
  fetchedBytes: number;
  run: RunPhase;
  /** There is a run whose variables can be used. */
  alive: boolean;
  /** What is running, then what waits its turn. */
  work: readonly Work[];
  hasFrames: boolean;
  /** Pause has been asked for. Once it has taken effect, the run is also `held`. */
  paused: boolean;
  held: boolean;
  /** Stop has been pressed once. */
  stopping: boolean;
  backend: string;
  meters: Meters;
  failure: Failure | null;
  /** The cell in which a notebook's revealed line counts. */
  revealedCell: number | null;
  console: ConsoleLog;
  /** What the running script is waiting for, such as a package; afterwards, what became of the run. */
  status: string;
  /** The script is waiting for a line of input. */
  prompting: boolean;
}

const noMeters: Meters = { steps: null, memory: null, trip: null };
const atRest = {
  work: [],
  hasFrames: false,
  paused: false,
  held: false,
  stopping: false,
  status: "",
  prompting: false,
};
const nothingRun = {
  ...atRest,
  run: "none",
  alive: false,
  meters: noMeters,
  failure: null,
  revealedCell: null,
  console: emptyLog,
} as const;

export const initialRunState: RunState = { ...nothingRun, python: "fetching", fetchedBytes: 0, backend: "" };

export type RunAction =
  | { type: "pythonChanged"; python: PythonPhase }
  | { type: "pythonFetched"; bytes: number }
  | { type: "backendNamed"; backend: string }
  | { type: "runRequested" }
  | { type: "runQueued"; status: string }
  | { type: "runStarted" }
  | { type: "workChanged"; work: readonly Work[] }
  | { type: "modeChanged"; mode: Mode }
  | { type: "pauseChanged"; paused: boolean }
  | { type: "stopRequested" }
  | { type: "metered"; meters: Meters }
  | { type: "failureChanged"; failure: Failure | null }
  | { type: "cellChosen"; cell: number | null }
  | { type: "runEnded"; run: Ending; failure: Failure | null; status: string }
  | { type: "runReleased" }
  | { type: "printed"; pieces: readonly ConsolePiece[]; skipped: boolean }
  | { type: "consoleCleared" }
  | { type: "consoleReplaced"; console: ConsoleLog }
  | { type: "statusChanged"; status: string }
  | { type: "promptChanged"; prompting: boolean };

export function reduceRun<State extends RunState>(state: State, action: RunAction): State {
  switch (action.type) {
    case "pythonChanged":
      return { ...state, python: action.python };
    case "pythonFetched":
      return { ...state, fetchedBytes: state.fetchedBytes + action.bytes };
    case "backendNamed":
      return { ...state, backend: action.backend };
    case "runRequested":
      return { ...withNothingRun(state), run: "starting" };
    case "runQueued":
      return { ...state, run: "queued", status: action.status };
    case "runStarted":
      return state.run === "running" ? state : { ...state, run: "running", alive: true, status: "" };
    case "workChanged":
      return { ...state, work: action.work };
    case "modeChanged":
      return { ...state, hasFrames: action.mode.hasFrames, held: action.mode.held };
    case "pauseChanged":
      return { ...state, paused: action.paused };
    case "stopRequested":
      return { ...state, stopping: true };
    case "metered":
      return { ...state, meters: action.meters };
    case "failureChanged":
      return { ...state, failure: action.failure };
    case "cellChosen":
      return { ...state, revealedCell: action.cell };
    case "runEnded": {
      const { run, failure, status } = action;
      const meters = { ...state.meters, steps: null };
      return { ...state, ...atRest, run, failure, status, meters, revealedCell: failure?.cell ?? null };
    }
    case "runReleased":
      return { ...state, alive: false, meters: noMeters };
    case "printed":
      return { ...state, console: appendOutput(state.console, action.pieces, action.skipped) };
    case "consoleCleared":
      return { ...state, console: emptyLog };
    case "consoleReplaced":
      return { ...state, console: action.console };
    case "statusChanged":
      return { ...state, status: action.status };
    case "promptChanged":
      return { ...state, prompting: action.prompting };
  }
}

export function withNothingRun<State extends RunState>(state: State): State {
  return { ...state, ...nothingRun };
}

export function isActive(state: RunState): boolean {
  return state.run === "starting" || state.run === "queued" || state.run === "running";
}

export function canPause(state: RunState): boolean {
  return state.run === "running" && !state.stopping;
}

export function canStep(state: RunState): boolean {
  return canPause(state) && state.hasFrames;
}

/** The one word that the status bar shows. */
export function stateWord(
  state: RunState & { opening: number; project: object | null },
): "loading" | "ready" | "queued" | "running" | Ending {
  if (state.run === "starting" || state.opening > 0) return "loading";
  if (state.run !== "none") return state.run;
  if (state.python === "broken") return "failed";
  return state.python === "ready" && state.project ? "ready" : "loading";
}
