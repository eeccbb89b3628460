// Everything that the page shows, and the one function that changes it.

import type { Project, ProjectSummary } from "../projects/project.ts";
import type { Failure, Figure } from "../protocol.ts";
import type { ExampleSummary } from "../server/api.ts";
import { appendOutput, type ConsoleLog, type ConsolePiece, emptyLog } from "./console.ts";
import { withFigure } from "./figures.ts";

export type RunPhase = "none" | "starting" | "running" | "finished" | "failed" | "stopped";
export type PythonPhase = "fetching" | "booting" | "ready" | "broken";
export type SavePhase = "unedited" | "saving" | "saved" | "failed";

/** There is at most one notice on a subject. The subject decides what its banner offers to do. */
export interface Notice {
  subject: "token" | "stale" | "server" | "storage" | "workspace";
  text: string;
}

export interface State {
  examples: readonly ExampleSummary[];
  projects: readonly ProjectSummary[];
  project: Project | null;
  /** Counts the projects opened, so that the editor can tell another project from an edit of this one. */
  opened: number;
  /** How many projects are on their way to being opened. */
  opening: number;
  activePath: string;
  save: SavePhase;
  python: PythonPhase;
  run: RunPhase;
  backend: string;
  failure: Failure | null;
  /** A place to bring into view. Each request is a new object. */
  reveal: { path: string; line: number } | null;
  console: ConsoleLog;
  hasDrawing: boolean;
  figures: readonly Figure[];
  /** What the running script is waiting for, such as a package. */
  status: string;
  /** The script is waiting for a line of input. */
  prompting: boolean;
  notices: readonly Notice[];
}

export const initialState: State = {
  examples: [],
  projects: [],
  project: null,
  opened: 0,
  opening: 0,
  activePath: "",
  save: "unedited",
  python: "fetching",
  run: "none",
  backend: "",
  failure: null,
  reveal: null,
  console: emptyLog,
  hasDrawing: false,
  figures: [],
  status: "",
  prompting: false,
  notices: [],
};

export type Action =
  | { type: "examplesListed"; examples: ExampleSummary[] }
  | { type: "projectsListed"; projects: ProjectSummary[] }
  | { type: "openingChanged"; by: 1 | -1 }
  | { type: "projectOpened"; project: Project; save: SavePhase }
  | { type: "projectChanged"; project: Project }
  | { type: "saveChanged"; save: SavePhase }
  | { type: "fileChosen"; path: string }
  | { type: "lineChosen"; path: string; line: number }
  | { type: "pythonChanged"; python: PythonPhase }
  | { type: "backendNamed"; backend: string }
  | { type: "runRequested" }
  | { type: "runStarted" }
  | { type: "runEnded"; run: "finished" | "failed" | "stopped"; failure: Failure | null }
  | { type: "printed"; pieces: readonly ConsolePiece[]; skipped: boolean }
  | { type: "consoleCleared" }
  | { type: "drew" }
  | { type: "figureShown"; figure: Figure }
  | { type: "statusChanged"; status: string }
  | { type: "promptChanged"; prompting: boolean }
  | { type: "noticeShown"; notice: Notice }
  | { type: "noticeDismissed"; subject: Notice["subject"] };

const notWaiting = { status: "", prompting: false };
const nothingRun = {
  ...notWaiting,
  figures: [],
  failure: null,
  reveal: null,
  console: emptyLog,
  hasDrawing: false,
};

export function reduce(state: State, action: Action): State {
  switch (action.type) {
    case "examplesListed":
      return { ...state, examples: action.examples };
    case "projectsListed":
      return { ...state, projects: action.projects };
    case "openingChanged":
      return { ...state, opening: state.opening + action.by };
    case "projectOpened": {
      const { project, save } = action;
      const opened = state.opened + 1;
      return { ...state, ...nothingRun, project, save, opened, activePath: project.entry, run: "none" };
    }
    case "projectChanged": {
      const { project } = action;
      const activePath = hasFile(project, state.activePath) ? state.activePath : project.entry;
      return { ...state, project, activePath };
    }
    case "saveChanged":
      return { ...state, save: action.save };
    case "fileChosen":
      return { ...state, activePath: action.path };
    case "lineChosen":
      return revealLine(state, action.path, action.line);
    case "pythonChanged":
      return { ...state, python: action.python };
    case "backendNamed":
      return { ...state, backend: action.backend };
    case "runRequested":
      return { ...state, ...nothingRun, run: "starting", notices: without(state.notices, "server") };
    case "runStarted":
      return { ...state, run: "running" };
    case "runEnded": {
      const { run, failure } = action;
      const ended = { ...state, ...notWaiting, run, failure };
      return failure?.file && failure.line ? revealLine(ended, failure.file, failure.line) : ended;
    }
    case "printed":
      return { ...state, console: appendOutput(state.console, action.pieces, action.skipped) };
    case "consoleCleared":
      return { ...state, console: emptyLog };
    case "drew":
      return state.hasDrawing ? state : { ...state, hasDrawing: true };
    case "figureShown":
      return { ...state, figures: withFigure(state.figures, action.figure) };
    case "statusChanged":
      return { ...state, status: action.status };
    case "promptChanged":
      return { ...state, prompting: action.prompting };
    case "noticeShown":
      return { ...state, notices: [...without(state.notices, action.notice.subject), action.notice] };
    case "noticeDismissed":
      return { ...state, notices: without(state.notices, action.subject) };
  }
}

export function isActive(state: State): boolean {
  return state.run === "starting" || state.run === "running";
}

/** The one word that the status bar shows. */
export function stateWord(state: State): "loading" | "ready" | "running" | "finished" | "failed" | "stopped" {
  if (state.run === "starting" || state.opening > 0) return "loading";
  if (state.run !== "none") return state.run;
  if (state.python === "broken") return "failed";
  return state.python === "ready" && state.project ? "ready" : "loading";
}

function revealLine(state: State, path: string, line: number): State {
  if (!state.project || !hasFile(state.project, path)) return state;
  return { ...state, activePath: path, reveal: { path, line } };
}

function hasFile(project: Project, path: string): boolean {
  return project.files.some((file) => file.path === path);
}

function without(notices: readonly Notice[], subject: Notice["subject"]): Notice[] {
  return notices.filter((notice) => notice.subject !== subject);
}
