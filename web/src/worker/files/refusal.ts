// Why a system call on a project's file failed, on its way to becoming an OSError at the script's line.

/** No errno of Emscripten's. On this one, torchyard_client/browser/files.py asks for the sentence. */
const SEE_REFUSAL = 200;

/** The name of the errno that the script sees. */
export type Code = "EFBIG" | "ENOSPC" | "EINVAL" | "ENOMEM" | "EIO";

export class Refusal extends Error {
  static latest: Refusal | undefined;
  // Emscripten turns an error with this name into a system call's result. Any other would end Python.
  override readonly name = "ErrnoError";
  readonly errno = SEE_REFUSAL;
  /** C code, such as NumPy's, may drop an errno before Python has seen it. */
  wasRaised = false;

  constructor(
    readonly code: Code,
    message: string,
  ) {
    super(message);
    Refusal.latest = this;
  }

  /** Whether the file would be kept if there were more room. */
  get isForRoom(): boolean {
    return this.code === "EFBIG" || this.code === "ENOSPC";
  }
}

/** A browser that has no memory left for an array throws a RangeError. */
export function refusalOf(error: unknown): Refusal {
  if (error instanceof RangeError) return new Refusal("ENOMEM", "The browser has no memory left for it.");
  if (error instanceof Refusal) return error;
  throw error;
}

export function notKept(path: string, cause: Refusal): Refusal {
  const advice = cause.isForRoom ? " A file that only this run needs can go in /tmp." : "";
  return new Refusal(cause.code, `${path} cannot be kept. ${cause.message}${advice}`);
}
