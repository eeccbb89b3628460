// How large a project may be, and what a script may send the page. Whatever brings files in asks here, before it
// reads them where it can.

const MB = 2 ** 20;

export const MAX_FILES = 1000;
export const MAX_FILE_BYTES = 50 * MB;
export const MAX_PROJECT_BYTES = 100 * MB;
/** A larger file of the owner's or a member's lies on the server, and counts toward neither limit above. */
export const MAX_SMALL_FILE_BYTES = 2 * MB;
export const MAX_LARGE_FILE_BYTES = 2 ** 31;
export const MAX_PATH_CHARS = 200;
/** Longer text is kept as bytes, and previewed instead of edited. */
export const MAX_EDITABLE_BYTES = 2 * MB;

export const LIMITS = {
  textChars: 1000,
  outputChars: 200_000,
  outputPieces: 1000,
  messageChars: 2000,
  lineChars: 10_000,
  experimentNameChars: 100,
  signatureBytes: 5_000_000,
  /** Lines that one run may mark. */
  notices: 100,
  changedPaths: MAX_FILES,
  fileBytes: MAX_FILE_BYTES,
  /** Room for 64 MiB of tensors in base64, and their program. */
  answerChars: 100_000_000,
  messagesPerSecond: 2000,
} as const;

export const CELL_LIMITS = {
  /** Of a key, a display's id, a completion or a variable's description. */
  nameChars: 200,
  /** One output, as JSON. */
  outputChars: 30_000_000,
  /** What a cell keeps, from its start or its last `clear_output`. After that it shows only its last lines. */
  outputs: 2000,
  streamChars: 1_000_000,
  displayChars: 60_000_000,
  batchChars: 200_000_000,
  batchEvents: 5000,
  depth: 100,
  tracebackParts: 1000,
  completions: 1000,
  variables: 1000,
  dimensions: 64,
  documentationChars: 40_000,
} as const;

export const STAGE_LIMITS = {
  canvasSide: 4096,
  batchShapes: 10_000,
  /** Pixels' channels and points' coordinates, in all. */
  batchNumbers: 8 * 2 ** 20,
  points: 100_000,
  colorChars: 100,
  colorStops: 256,
  textChars: 1000,
  figureSide: 4096,
  figureBytes: 70_000_000,
  controls: 100,
  options: 500,
  /** Python allows 100 characters, each of which may count twice here. */
  labelChars: 200,
  /** Of a text box, likewise. */
  valueChars: 4000,
  signatureChars: 2000,
  nameChars: 200,
  batchScalars: 20_000,
  snapshots: 1000,
  cuts: 200,
  historyNames: 100,
} as const;

export interface Sized {
  path: string;
  size: number;
}

/** Throws unless these files, together, fit in a project. One that `keepsLarge` lies on the server. */
export function checkSizes(files: readonly Sized[], keepsLarge = false): void {
  checkCount(files.length);
  for (const { path, size } of files) {
    const fault = fileTooLarge(size, keepsLarge);
    if (fault) throw new Error(`${path} is ${sizeText(size)}. ${fault}`);
  }
  const held = files.filter(({ size }) => !keepsLarge || size <= MAX_SMALL_FILE_BYTES);
  const total = held.reduce((bytes, { size }) => bytes + size, 0);
  if (total > MAX_PROJECT_BYTES) {
    throw new Error(
      `The files would come to ${sizeText(total)}, and a project holds up to ${sizeText(MAX_PROJECT_BYTES)}.`,
    );
  }
}

export function checkCount(count: number): void {
  if (count > MAX_FILES) throw new Error(`That is too many files: a project holds up to ${MAX_FILES} files.`);
}

export function largestFile(keepsLarge: boolean): number {
  return keepsLarge ? MAX_LARGE_FILE_BYTES : MAX_FILE_BYTES;
}

/** The limit in a sentence, if that size is over it. */
export function fileTooLarge(size: number, keepsLarge: boolean): string | undefined {
  const most = largestFile(keepsLarge);
  const where = keepsLarge ? "In a project" : "In a project that is kept in the browser";
  return size > most ? `${where}, a file can be up to ${sizeText(most)}.` : undefined;
}

/** Whether `path` names a place inside a project, here and wherever its zip is unpacked. */
export function isSoundPath(path: string): boolean {
  const isName = (part: string) => /^[^\\\p{Cc}\p{Cs}]+$/u.test(part) && part !== "." && part !== "..";
  return path.length <= MAX_PATH_CHARS && !/^[a-z]:/i.test(path) && path.split("/").every(isName);
}

/** Rounded up, so that a size over a limit never reads as the limit itself. */
export function sizeText(bytes: number): string {
  if (bytes < 1024) return `${bytes} ${bytes === 1 ? "byte" : "bytes"}`;
  if (bytes < MB) return `${Math.ceil(bytes / 1024)} kB`;
  if (bytes < 1024 * MB) return `${Math.ceil((10 * bytes) / MB) / 10} MB`;
  return `${Math.ceil((100 * bytes) / (1024 * MB)) / 100} GB`;
}
