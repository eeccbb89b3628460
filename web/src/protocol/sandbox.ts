// What the page and the sandbox say to each other, over one MessagePort. A script can take over its worker and
// post anything, so only what passes `FromSandbox` reaches the rest of the page.

import * as v from "valibot";
import { Answer, CellEvents, Focus, type Question } from "./cells.ts";
import type { Rewind } from "./history.ts";
import { LIMITS } from "./limits.ts";
import { type KeptPackages, PackagesUsed, WheelFetched } from "./packages.ts";
import { anyNumber, bytes, clipped, flag, list, type Of, oneOf, text } from "./schema.ts";
import { type StageInput, StageMessage, type StageOpening } from "./stage.ts";

export const PYODIDE_FILES = [
  "pyodide/pyodide.asm.mjs",
  "pyodide/pyodide.asm.wasm",
  "pyodide/pyodide-lock.json",
  "pyodide/python_stdlib.zip",
] as const;

export const RUNTIME_FILES = ["worker.js", "python.zip", "bytecode.zip", ...PYODIDE_FILES] as const;

/** An opaque origin gets no HTTP cache, so the page fetches the runtime once and hands it to each sandbox. */
export interface Boot {
  /** Where the files came from. It ends in a slash. */
  url: string;
  files: Record<(typeof RUNTIME_FILES)[number], Blob>;
  /** Python's memory with torch imported. Without it, Python boots in the plain way. */
  snapshot: Blob | null;
}

/** A sandbox's first message. One that makes a snapshot or bytecode never runs a script. */
export interface Assignment {
  task: "run" | "snapshot" | "compile";
  boot: Boot;
}

/** Text where it is UTF-8, otherwise bytes. */
export type HeldContent = string | Uint8Array<ArrayBuffer>;

/** A file that lies on the server, and is fetched when it is opened. */
export interface LargeFile {
  sha256: string;
  size: number;
  /** NotebookRef it is, when the owner reads a student's copy of a lesson. */
  person?: string;
}

export type FileContent = HeldContent | LargeFile;

export function isLarge(content: FileContent): content is LargeFile {
  return typeof content === "object" && "sha256" in content;
}

export interface ProjectFile {
  path: string;
  content: FileContent;
}

export interface Start {
  type: "start";
  files: readonly ProjectFile[];
  folders: readonly string[];
  /** The project lies on the server, and so can have large files. */
  keepsLarge: boolean;
  entry: string;
  args: readonly string[];
  runUrl: string;
  ticket: string;
  /** What earlier runs learned of the engine's answers. Only Python reads it. */
  signatures: Uint8Array<ArrayBuffer> | null;
  stage: StageOpening;
}

/** The answer to a prompt: a line with its newline, or nothing at the end of the input. */
interface Typed {
  type: "typed";
  line: string;
}

/** Why the server had no room for the project's last save, or null once it has. */
interface Full {
  type: "full";
  reason: string | null;
}

/** A piece of a file. In a notebook `cell` counts from 1; in a script it is null, and the piece begins at `line`. */
export interface Cell {
  path: string;
  source: string;
  line: number;
  cell: number | null;
  /** The page's name for a notebook's cell. Its outputs then come as its events, and not in the console. */
  key?: string;
  /** The page's name for its notebook, which so keeps its variables when it is renamed. */
  notebook?: string;
  /** Its error drops no waiting cells. */
  mayRaise?: boolean;
}

/** A `quiet` line is the page's own, and the console does not repeat it. "frames" is a notebook's frame loop. */
export type Work =
  | { kind: "entry" }
  | { kind: "frames" }
  /** Takes a run that was over on from its branch. */
  | { kind: "branch" }
  | ({ kind: "cell" } & Cell)
  | { kind: "prompt"; source: string; quiet: boolean };

/** `edited` names the files that have changed since the last execution. */
type Execution = Work & { id: number; edited: readonly string[] };

/** What a script has written and removed, small or large. */
export interface Changes extends Omit<FileChanges, "written"> {
  written: ProjectFile[];
}

/** The user's changes to the tree, which has empty folders too. */
export interface TreeChanges extends Changes {
  madeFolders: readonly string[];
  removedFolders: readonly string[];
}

/** What torchyard_client/runner/kernel.py hears. */
export type Command =
  | { type: "execute"; execution: Execution }
  | { type: "ask"; question: Question & { id: number } }
  | { type: "rewind"; request: Rewind }
  | { type: "interrupt" | "pause" | "resume" | "step" };

/** To a spare that is kept for a notebook, before its start. */
interface Preload {
  type: "preloadIPython";
}

export type ToSandbox =
  | KeptPackages
  | Preload
  | Start
  | { type: "stage"; input: StageInput }
  | Typed
  | Full
  | TreeChanges
  | Command;

export type FromSnapshotMaker =
  { type: "booting" } | { type: "snapshot"; memory: ArrayBuffer } | { type: "crashed"; message: string };

const sentence = clipped(LIMITS.messageChars);
const amount = v.pipe(v.number(), v.minValue(0), v.maxValue(Number.MAX_SAFE_INTEGER));
const ordinal = v.pipe(v.number(), v.safeInteger(), v.minValue(1));
const orNull = <Schema extends v.GenericSchema>(schema: Schema) => v.fallback(v.nullable(schema), null);

const OutputPiece = v.object({
  stream: v.fallback(v.picklist(["stdout", "stderr"]), "stdout"),
  text: text(LIMITS.outputChars),
});

const Output = v.object({
  type: v.literal("output"),
  pieces: list(OutputPiece, LIMITS.outputPieces, { field: "text", total: LIMITS.outputChars, part: "text" }),
  /** Earlier output was left out, because it came too fast to be read. */
  skipped: flag,
});

const Failure = v.object({
  message: sentence,
  file: v.nullable(sentence),
  line: orNull(ordinal),
  /** In a notebook, the cell in which `line` counts. */
  cell: orNull(ordinal),
});

/** A line to mark. Its text has been printed. In a notebook, `count` is that of the cell's execution. */
const Notice = v.object({
  type: v.literal("notice"),
  message: sentence,
  file: sentence,
  line: ordinal,
  count: orNull(ordinal),
  /** It holds after a branch too, as one of a loss that is not finite does not. */
  isOfCode: v.boolean(),
});

const Ended = v.object({
  type: v.literal("ended"),
  execution: v.fallback(amount, 0),
  status: v.fallback(anyNumber, 1),
  failure: v.nullable(Failure),
  connectionLost: flag,
  /** Stop ended it, at the place in `failure`. */
  stopped: flag,
  /** A notebook's cell has asked for a frame loop, which is to begin when no cell waits. */
  wantsFrames: flag,
});

/** It is `held` once a pause has taken effect. */
const Mode = v.object({ type: v.literal("mode"), hasFrames: flag, held: flag });

/** Steps a second, the engine's bytes, and a round trip's milliseconds. Each is null while it is unknown. */
const Meters = v.object({
  steps: orNull(amount),
  memory: orNull(amount),
  trip: orNull(amount),
  tier: orNull(oneOf(["python", "flat", "compiling", "compiled"])),
});

/** What a script asks to do: manage the user's experiment of this name, or join the one with this id. */
const Permit = v.pipe(
  v.object({
    type: v.literal("permit"),
    subject: text(2 * LIMITS.experimentNameChars), // a character can be two of JavaScript's
    kind: v.picklist(["manage", "join"], "experiment"),
  }),
  v.check(({ kind, subject }) => kind === "manage" || /^[0-9a-f]{32}$/.test(subject), "experiment"),
);

/** A rename is a removal and a write. The workspace checks the paths, and the project's limits. */
const FileChanges = v.object({
  type: v.literal("files"),
  written: list(v.object({ path: sentence, content: bytes(LIMITS.fileBytes, "file") }), LIMITS.changedPaths, {
    field: "content",
    total: LIMITS.fileBytes,
    part: "file",
  }),
  removed: list(sentence, LIMITS.changedPaths),
});

/** Changes to large files. The script waits for the answer, which the page leaves with the server. */
const Keep = v.object({
  type: v.literal("keep"),
  number: ordinal,
  written: list(
    v.object({ path: sentence, content: v.object({ sha256: text(64), size: amount }) }),
    LIMITS.changedPaths,
  ),
  removed: list(sentence, LIMITS.changedPaths),
});

/** Its options are tried in turn, so the frequent ones come first. */
const RunMessage = v.variant("type", [
  StageMessage,
  Output,
  CellEvents,
  Focus,
  Answer,
  v.object({ type: v.literal("meters"), ...Meters.entries }),
  Mode,
  Ended,
  Notice,
  FileChanges,
  Keep,
  Permit,
  v.object({ type: v.literal("status"), text: sentence }),
  v.object({ type: v.literal("prompt") }),
  v.object({ type: v.literal("learned"), signatures: bytes(LIMITS.signatureBytes, "list of signatures") }),
  // The reply, in JSON, to the page's question about the run's prepared steps.
  v.object({ type: v.literal("prepared"), question: sentence, answer: text(LIMITS.answerChars) }),
  // The server is out of reach, or is back.
  v.object({ type: v.literal("outage"), isDown: flag }),
  // The server has ended the run.
  v.object({ type: v.literal("lost"), reason: sentence }),
  // The server has a question about a download, which the page gets from the server itself.
  v.object({ type: v.literal("downloadAsked") }),
  // The server did not fetch this address. The script will look for it at this path.
  v.object({ type: v.literal("downloadWanted"), url: sentence, path: sentence }),
]);

export const FromSandbox = v.variant(
  "type",
  [
    RunMessage,
    WheelFetched,
    PackagesUsed,
    v.object({ type: v.literal("booting") }),
    v.object({ type: v.literal("ready") }),
    v.object({ type: v.literal("crashed"), message: sentence }),
  ],
  "type",
);

export type FromSandbox = Of<typeof FromSandbox>;
export type RunMessage = Of<typeof RunMessage>;
export type OutputPiece = Of<typeof OutputPiece>;
export type Output = Of<typeof Output>;
export type Failure = Of<typeof Failure>;
export type Notice = Of<typeof Notice>;
export type Ended = Of<typeof Ended>;
export type FileChanges = Of<typeof FileChanges>;
export type Keep = Of<typeof Keep>;
export type Meters = Of<typeof Meters>;
export type Permit = Omit<Of<typeof Permit>, "type">;
