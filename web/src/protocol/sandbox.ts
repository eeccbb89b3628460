// What the page and the sandbox say to each other, over one MessagePort, and the limits on it.

import { MAX_FILE_BYTES, MAX_FILES } from "./limits.ts";
import type { StageInput, StageMessage, StageOpening } from "./stage.ts";

export const PYODIDE_FILES = [
  "pyodide/pyodide.asm.mjs",
  "pyodide/pyodide.asm.wasm",
  "pyodide/pyodide-lock.json",
  "pyodide/python_stdlib.zip",
] as const;

export const RUNTIME_FILES = ["worker.js", "python.zip", ...PYODIDE_FILES] as const;

export const LIMITS = {
  textChars: 1000,
  outputChars: 200_000,
  outputPieces: 1000,
  messageChars: 2000,
  lineChars: 10_000,
  experimentNameChars: 100,
  signatureBytes: 5_000_000,
  changedPaths: MAX_FILES,
  fileBytes: MAX_FILE_BYTES,
  /** Room for 64 MiB of tensors in base64, and their program. */
  answerChars: 100_000_000,
  messagesPerSecond: 2000,
} as const;

/** An opaque origin gets no HTTP cache, so the page fetches the runtime once and hands it to each sandbox. */
export interface Boot {
  /** Where the files came from. It ends in a slash. */
  url: string;
  files: Record<(typeof RUNTIME_FILES)[number], Blob>;
  /** Python's memory with torch imported. Without it, Python boots in the plain way. */
  snapshot: Blob | null;
}

/** A sandbox's first message. One that makes a snapshot never runs a script. */
export interface Assignment {
  task: "run" | "snapshot";
  boot: Boot;
}

/** Text where it is UTF-8, otherwise bytes. */
export type FileContent = string | Uint8Array<ArrayBuffer>;

export interface ProjectFile {
  path: string;
  content: FileContent;
}

export interface Start {
  type: "start";
  files: readonly ProjectFile[];
  folders: readonly string[];
  entry: string;
  args: readonly string[];
  runUrl: string;
  ticket: string;
  /** What earlier runs learned of the engine's answers. Only Python reads it. */
  signatures: Uint8Array<ArrayBuffer> | null;
  stage: StageOpening;
}

/** The answer to a prompt: a line with its newline, or nothing at the end of the input. */
export interface Typed {
  type: "typed";
  line: string;
}

/** A piece of a file. In a notebook `cell` counts from 1; in a script it is null, and the piece begins at `line`. */
export interface Cell {
  path: string;
  source: string;
  line: number;
  cell: number | null;
}

/** A `quiet` line is the page's own, and the console does not repeat it. */
export type Work =
  { kind: "entry" } | ({ kind: "cell" } & Cell) | { kind: "prompt"; source: string; quiet: boolean };

/** `edited` names the files that have changed since the last job. */
export type Job = Work & { id: number; edited: readonly string[] };

/** Changes to the project's files, in either direction. A rename is a removal and a write. */
export interface FileChanges {
  type: "files";
  written: ProjectFile[];
  removed: string[];
}

/** The user's changes to the tree, which has empty folders too. */
export interface TreeChanges extends FileChanges {
  madeFolders: readonly string[];
  removedFolders: readonly string[];
}

/** What torchyard_client/runner/kernel.py hears. */
export type Command = { type: "job"; job: Job } | { type: "interrupt" | "pause" | "resume" | "step" };

export type ToSandbox = Start | { type: "stage"; input: StageInput } | Typed | TreeChanges | Command;

export interface OutputPiece {
  stream: "stdout" | "stderr";
  text: string;
}

export interface Output {
  type: "output";
  pieces: OutputPiece[];
  /** Earlier output was left out, because it came too fast to be read. */
  skipped: boolean;
}

export interface Failure {
  message: string;
  file: string | null;
  line: number | null;
  /** In a notebook, the cell in which `line` counts. */
  cell: number | null;
}

export interface Ended {
  type: "ended";
  job: number;
  status: number;
  failure: Failure | null;
  connectionLost: boolean;
  /** Stop ended it, at the place in `failure`. */
  stopped: boolean;
}

export interface Mode {
  type: "mode";
  hasFrames: boolean;
  /** A pause has taken effect. */
  held: boolean;
}

/** Steps a second, the engine's bytes, and a round trip's milliseconds. Each is null while it is unknown. */
export interface Meters {
  steps: number | null;
  memory: number | null;
  trip: number | null;
}

export interface Learned {
  type: "learned";
  signatures: Uint8Array<ArrayBuffer>;
}

/** The reply, in JSON, to a question of jobs/offers.ts about the run's prepared steps. */
export interface Prepared {
  type: "prepared";
  question: string;
  answer: string;
}

/** What a script asks to do: manage the user's experiment of this name, or join the one with this id. */
export interface Permit {
  kind: "manage" | "join";
  subject: string;
}

export type RunMessage =
  | ({ type: "permit" } & Permit)
  | Prepared
  | Output
  | StageMessage
  | { type: "status"; text: string }
  | { type: "prompt" }
  | Learned
  | Ended
  | Mode
  | ({ type: "meters" } & Meters)
  /** The worker has an interrupt, and will pass it on. */
  | { type: "heard" }
  /** The server has ended the run. */
  | { type: "lost"; reason: string }
  | FileChanges
  | { type: "oversized"; path: string; size: number }
  | { type: "blocked"; url: string; path: string };

export type FromSnapshotMaker =
  { type: "booting" } | { type: "snapshot"; memory: ArrayBuffer } | { type: "crashed"; message: string };

export type FromSandbox =
  { type: "booting" } | { type: "ready" } | RunMessage | { type: "crashed"; message: string };
