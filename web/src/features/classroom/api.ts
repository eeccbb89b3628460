// The classroom's routes, as docs/reference/rest.md lists them.

import type { Contents } from "../../projects/contents.ts";

export type Exercise = Omit<Contents, "title">;
/** JSON has no NaN or infinity, so those go by name. */
export type Value = number | string;

export interface ChartLine {
  name: string;
  steps: number[];
  values: Value[];
  logged: number;
}

export interface Results {
  output: string;
  charts: ChartLine[];
  pictures: { title: string; base64: string }[];
  controls: Record<string, string>;
  run: "none" | "running" | "finished" | "failed" | "stopped";
  edited: boolean;
}

export interface Work extends Exercise, Results {
  note: string;
  changed: string[];
}

export interface Link {
  id: string;
  title: string;
  urls: string[];
  local_only: boolean;
  instructions: string | null;
  capacity: number;
  revoked: boolean;
  closed: boolean;
  created: string;
  joined: number;
  handed_in: number;
}

export interface HandIn extends Pick<Work, "note" | "run" | "edited"> {
  number: number;
  created: string;
  changes: number;
  last: Record<string, Value>;
}

export interface Member {
  person: string;
  name: string;
  joined: string;
  removed: boolean;
  hand_ins: HandIn[];
}

export interface WholeLink extends Link {
  members: Member[];
}

/** The server's limits on text. */
export const MAX_CHARS = { name: 60, title: 80, prose: 5000 } as const;
