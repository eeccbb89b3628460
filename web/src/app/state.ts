// Everything that the page shows, and the one function that changes it.

import type { ExampleSummary } from "../api/client.ts";
import type { Incoming } from "../projects/incoming.ts";
import { fileAt, type Project, type ProjectSummary } from "../projects/project.ts";
import { firstTabs, type Move, type Tabs, tabsAfterChange, withoutTab, withTab } from "../projects/tabs.ts";
import { initialRunState, type RunAction, type RunState, reduceRun, withNothingRun } from "../run/state.ts";

export type SavePhase = "unedited" | "saving" | "saved" | "failed";

/** There is at most one notice on a subject. The subject decides what its banner offers to do. */
export interface Notice {
  subject: "token" | "stale" | "server" | "device" | "storage" | "workspace" | "output" | "fetched";
  text: string;
}

/** A wait that can be cancelled. The fraction is null while the whole is not known. */
export interface Progress {
  label: string;
  fraction: number | null;
}

/** What a script tried to download, and the file in which it will look for it next time. */
export interface BlockedDownload {
  url: string;
  path: string;
}

export type Dialog =
  | { name: "gallery" | "help" | "fetch" | "share" | "jobs" }
  | { name: "table"; file?: Incoming }
  | { name: "experiments"; id?: string | undefined };

export interface State extends RunState, Tabs {
  examples: readonly ExampleSummary[];
  projects: readonly ProjectSummary[];
  project: Project | null;
  /** Counts the projects opened, so that the editor can tell another project from an edit of this one. */
  opened: number;
  /** How many projects are on their way to being opened. */
  opening: number;
  save: SavePhase;
  /** A place to bring into view. Each request is a new object. */
  reveal: { path: string; line: number } | null;
  notices: readonly Notice[];
  progress: Progress | null;
  blocked: BlockedDownload | null;
  /** Says what Undo would bring back. */
  undo: string | null;
  dialog: Dialog | null;
}

export const initialState: State = {
  ...initialRunState,
  examples: [],
  projects: [],
  project: null,
  opened: 0,
  opening: 0,
  openPaths: [],
  activePath: "",
  save: "unedited",
  reveal: null,
  notices: [],
  progress: null,
  blocked: null,
  undo: null,
  dialog: null,
};

export type Action =
  | RunAction
  | { type: "examplesListed"; examples: ExampleSummary[] }
  | { type: "projectsListed"; projects: ProjectSummary[] }
  | { type: "openingChanged"; by: 1 | -1 }
  | { type: "projectOpened"; project: Project; save: SavePhase }
  | { type: "projectChanged"; project: Project; move?: Move }
  | { type: "saveChanged"; save: SavePhase }
  | { type: "fileChosen"; path: string }
  | { type: "tabClosed"; path: string }
  | { type: "progressChanged"; progress: Progress | null }
  | { type: "downloadBlocked"; download: BlockedDownload | null }
  | { type: "undoOffered"; text: string | null }
  | { type: "dialogShown"; dialog: Dialog | null }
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
      const notices = without(state.notices, "storage", "output", "fetched");
      const left = { reveal: null, blocked: null, undo: null, notices };
      return { ...withNothingRun(state), ...left, ...firstTabs(project), project, save, opened };
    }
    case "projectChanged": {
      const { project, move } = action;
      return { ...state, ...tabsAfterChange(state, project, move), project };
    }
    case "saveChanged":
      return { ...state, save: action.save };
    case "fileChosen":
      return fileAt(state.project, action.path) ? { ...state, ...withTab(state, action.path) } : state;
    case "tabClosed":
      return { ...state, ...withoutTab(state, action.path) };
    case "progressChanged":
      return { ...state, progress: action.progress };
    case "downloadBlocked":
      // The first offer stands until it is answered: a script cannot swap the address under the user's click.
      return state.blocked && action.download ? state : { ...state, blocked: action.download };
    case "undoOffered":
      return { ...state, undo: action.text };
    case "dialogShown":
      return { ...state, dialog: action.dialog };
    case "lineChosen":
      return revealLine(state, action.path, action.line);
    case "runRequested": {
      const notices = without(state.notices, "server", "output", "fetched");
      return { ...reduceRun(state, action), reveal: null, blocked: null, notices };
    }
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
  if (!fileAt(state.project, path)) return state;
  return { ...state, ...withTab(state, path), reveal: { path, line } };
}

function without(notices: readonly Notice[], ...subjects: Notice["subject"][]): Notice[] {
  return notices.filter((notice) => !subjects.includes(notice.subject));
}
