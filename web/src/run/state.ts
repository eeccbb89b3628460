// The part of the page's state that is about Python and its run.

import type { Failure } from "../protocol.ts";
import { appendOutput, type ConsoleLog, type ConsolePiece, emptyLog } from "../state/console.ts";

export type RunPhase = "none" | "starting" | "running" | "finished" | "failed" | "stopped";
export type PythonPhase = "fetching" | "booting" | "ready" | "broken";

export interface RunState {
  python: PythonPhase;
  run: RunPhase;
  backend: string;
  failure: Failure | null;
  console: ConsoleLog;
  /** What the running script is waiting for, such as a package. */
  status: string;
  /** The script is waiting for a line of input. */
  prompting: boolean;
}

const notWaiting = { status: "", prompting: false };
const nothingRun = { ...notWaiting, run: "none", failure: null, console: emptyLog } as const;

export const initialRunState: RunState = { ...nothingRun, python: "fetching", backend: "" };

export type RunAction =
  | { type: "pythonChanged"; python: PythonPhase }
  | { type: "backendNamed"; backend: string }
  | { type: "runRequested" }
  | { type: "runStarted" }
  | { type: "runEnded"; run: "finished" | "failed" | "stopped"; failure: Failure | null }
  | { type: "printed"; pieces: readonly ConsolePiece[]; skipped: boolean }
  | { type: "consoleCleared" }
  | { type: "statusChanged"; status: string }
  | { type: "promptChanged"; prompting: boolean };

export function reduceRun<State extends RunState>(state: State, action: RunAction): State {
  switch (action.type) {
    case "pythonChanged":
      return { ...state, python: action.python };
    case "backendNamed":
      return { ...state, backend: action.backend };
    case "runRequested":
      return { ...withNothingRun(state), run: "starting" };
    case "runStarted":
      return { ...state, run: "running" };
    case "runEnded":
      return { ...state, ...notWaiting, run: action.run, failure: action.failure };
    case "printed":
      return { ...state, console: appendOutput(state.console, action.pieces, action.skipped) };
    case "consoleCleared":
      return { ...state, console: emptyLog };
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
  return state.run === "starting" || state.run === "running";
}

/** The one word that the status bar shows. */
export function stateWord(
  state: RunState & { opening: number; project: object | null },
): "loading" | "ready" | "running" | "finished" | "failed" | "stopped" {
  if (state.run === "starting" || state.opening > 0) return "loading";
  if (state.run !== "none") return state.run;
  if (state.python === "broken") return "failed";
  return state.python === "ready" && state.project ? "ready" : "loading";
}
