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
  changedPaths: MAX_FILES,
  fileBytes: MAX_FILE_BYTES,
  /** Room for 64 MiB of tensors in base64, and their program. */
  answerChars: 100_000_000,
  messagesPerSecond: 2000,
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
  signatureChars: 2000,
  nameChars: 200,
  batchScalars: 20_000,
} as const;

export interface Sized {
  path: string;
  size: number;
}

/** Throws unless these files, together, fit in a project. */
export function checkSizes(files: readonly Sized[]): void {
  checkCount(files.length);
  const large = files.find(({ size }) => size > MAX_FILE_BYTES);
  if (large) throw new Error(tooLarge(large));
  const total = files.reduce((bytes, { size }) => bytes + size, 0);
  if (total > MAX_PROJECT_BYTES) {
    throw new Error(
      `The files would come to ${sizeText(total)}, and a project holds up to ${sizeText(MAX_PROJECT_BYTES)}.`,
    );
  }
}

export function checkCount(count: number): void {
  if (count > MAX_FILES) throw new Error(`That is too many files: a project holds up to ${MAX_FILES} files.`);
}

export function tooLarge({ path, size }: Sized): string {
  return `${path} is ${sizeText(size)}, and a file can be up to ${sizeText(MAX_FILE_BYTES)}.`;
}

/** Rounded up, so that a size over a limit never reads as the limit itself. */
export function sizeText(bytes: number): string {
  if (bytes < 1024) return `${bytes} ${bytes === 1 ? "byte" : "bytes"}`;
  if (bytes < MB) return `${Math.ceil(bytes / 1024)} kB`;
  if (bytes < 1024 * MB) return `${Math.ceil((10 * bytes) / MB) / 10} MB`;
  return `${Math.ceil((100 * bytes) / (1024 * MB)) / 100} GB`;
}
