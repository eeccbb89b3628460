// Everything that the page shows, and the one function that changes it.

import type { Project, ProjectSummary } from "../projects/project.ts";
import { initialRunState, type RunAction, type RunState, reduceRun, withNothingRun } from "../run/state.ts";
import type { ExampleSummary } from "../server/api.ts";

export type SavePhase = "unedited" | "saving" | "saved" | "failed";

/** There is at most one notice on a subject. The subject decides what its banner offers to do. */
export interface Notice {
  subject: "token" | "stale" | "server" | "storage" | "workspace";
  text: string;
}

export interface State extends RunState {
  examples: readonly ExampleSummary[];
  projects: readonly ProjectSummary[];
  project: Project | null;
  /** Counts the projects opened, so that the editor can tell another project from an edit of this one. */
  opened: number;
  /** How many projects are on their way to being opened. */
  opening: number;
  activePath: string;
  save: SavePhase;
  /** A place to bring into view. Each request is a new object. */
  reveal: { path: string; line: number } | null;
  notices: readonly Notice[];
}

export const initialState: State = {
  ...initialRunState,
  examples: [],
  projects: [],
  project: null,
  opened: 0,
  opening: 0,
  activePath: "",
  save: "unedited",
  reveal: null,
  notices: [],
};

export type Action =
  | RunAction
  | { type: "examplesListed"; examples: ExampleSummary[] }
  | { type: "projectsListed"; projects: ProjectSummary[] }
  | { type: "openingChanged"; by: 1 | -1 }
  | { type: "projectOpened"; project: Project; save: SavePhase }
  | { type: "projectChanged"; project: Project }
  | { type: "saveChanged"; save: SavePhase }
  | { type: "fileChosen"; path: string }
  | { type: "lineChosen"; path: string; line: number }
  | { type: "noticeShown"; notice: Notice }
  | { type: "noticeDismissed"; subject: Notice["subject"] };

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
      return { ...withNothingRun(state), project, save, opened, activePath: project.entry, reveal: null };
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
    case "runRequested":
      return { ...reduceRun(state, action), reveal: null, notices: without(state.notices, "server") };
    case "runEnded": {
      const { failure } = action;
      const ended = reduceRun(state, action);
      return failure?.file && failure.line ? revealLine(ended, failure.file, failure.line) : ended;
    }
    case "noticeShown":
      return { ...state, notices: [...without(state.notices, action.notice.subject), action.notice] };
    case "noticeDismissed":
      return { ...state, notices: without(state.notices, action.subject) };
    default:
      return reduceRun(state, action);
  }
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
