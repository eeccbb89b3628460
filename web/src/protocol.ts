// What the page and the sandbox say to each other, over one MessagePort, and the limits on it.

import type { StageInput, StageMessage, StageOpening } from "./stage/messages.ts";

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
  signatureBytes: 5_000_000,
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
  entry: string;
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

export type ToSandbox = Start | { type: "stage"; input: StageInput } | Typed;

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
}

export interface Ended {
  type: "ended";
  status: number;
  failure: Failure | null;
  connectionLost: boolean;
}

export interface Learned {
  type: "learned";
  signatures: Uint8Array<ArrayBuffer>;
}

export type RunMessage =
  Output | StageMessage | { type: "status"; text: string } | { type: "prompt" } | Learned | Ended;

export type FromSnapshotMaker =
  { type: "booting" } | { type: "snapshot"; memory: ArrayBuffer } | { type: "crashed"; message: string };

export type FromSandbox =
  { type: "booting" } | { type: "ready" } | RunMessage | { type: "crashed"; message: string };
