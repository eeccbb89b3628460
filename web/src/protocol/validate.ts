// A script can take over its worker and post anything. Only what passes here reaches the rest of the page.

import { type Fields, fields, invalid, list, text } from "./checks.ts";
import {
  type Failure,
  type FileChanges,
  type FromSandbox,
  type Learned,
  LIMITS,
  type Output,
  type OutputPiece,
  type Permit,
} from "./sandbox.ts";
import { validateStageMessage } from "./validateStage.ts";

/** Gives a message made only of checked parts, or throws. */
export function validate(data: unknown): FromSandbox {
  const message = fields(data);
  switch (message.type) {
    case "booting":
    case "ready":
    case "prompt":
    case "heard":
      return { type: message.type };
    case "output":
      return output(message);
    case "status":
      return { type: "status", text: sentence(message.text) };
    case "lost":
      return { type: "lost", reason: sentence(message.reason) };
    case "learned":
      return learned(message);
    case "ended":
      return {
        type: "ended",
        job: amount(message.job) ?? 0,
        status: typeof message.status === "number" ? message.status : 1,
        failure: message.failure === null ? null : failure(fields(message.failure)),
        connectionLost: message.connectionLost === true,
        stopped: message.stopped === true,
      };
    case "mode":
      return { type: "mode", hasFrames: message.hasFrames === true, held: message.held === true };
    case "meters": {
      const { steps, memory, trip } = message;
      return { type: "meters", steps: amount(steps), memory: amount(memory), trip: amount(trip) };
    }
    case "files":
      return fileChanges(message);
    case "oversized":
      return { type: "oversized", path: sentence(message.path), size: amount(message.size) ?? 0 };
    case "blocked":
      return { type: "blocked", url: sentence(message.url), path: sentence(message.path) };
    case "prepared": {
      const answer = text(message.answer, LIMITS.answerChars);
      return { type: "prepared", question: sentence(message.question), answer };
    }
    case "permit":
      return { type: "permit", ...permit(message) };
    case "crashed":
      return { type: "crashed", message: sentence(message.message) };
    default:
      return validateStageMessage(message);
  }
}

/** Counts messages over windows of a second or more, so that a page that was held up is not alarmed. */
export class RateLimit {
  private windowStart = performance.now();
  private left: number = LIMITS.messagesPerSecond;

  count(): void {
    const seconds = (performance.now() - this.windowStart) / 1000;
    if (seconds >= 1) {
      this.windowStart = performance.now();
      this.left = seconds * LIMITS.messagesPerSecond;
    }
    this.left -= 1;
    if (this.left < 0) {
      throw new Error(`The script sent the page more than ${LIMITS.messagesPerSecond} messages a second.`);
    }
  }
}

function output(message: Fields): Output {
  let room: number = LIMITS.outputChars;
  const pieces = list(message.pieces, LIMITS.outputPieces).map((item): OutputPiece => {
    const piece = fields(item);
    const content = text(piece.text, room);
    room -= content.length;
    return { stream: piece.stream === "stderr" ? "stderr" : "stdout", text: content };
  });
  return { type: "output", pieces, skipped: message.skipped === true };
}

function learned({ signatures }: Fields): Learned {
  if (!(signatures instanceof Uint8Array) || signatures.length > LIMITS.signatureBytes) {
    throw invalid("list of signatures");
  }
  return { type: "learned", signatures: signatures.slice() };
}

/** The workspace checks the paths, and the project's limits. */
function fileChanges(message: Fields): FileChanges {
  let room: number = LIMITS.fileBytes;
  const written = list(message.written, LIMITS.changedPaths).map((item) => {
    const { path, content } = fields(item);
    if (!(content instanceof Uint8Array) || content.length > room) throw invalid("file");
    room -= content.length;
    // A copy, since a small view can hold on to a large buffer.
    return { path: sentence(path), content: content.slice() };
  });
  return { type: "files", written, removed: list(message.removed, LIMITS.changedPaths).map(sentence) };
}

function permit({ kind, subject }: Fields): Permit {
  const given = text(subject, 2 * LIMITS.experimentNameChars); // a character can be two of JavaScript's
  if (kind === "manage" || (kind === "join" && /^[0-9a-f]{32}$/.test(given))) return { kind, subject: given };
  throw invalid("experiment");
}

function failure({ message, file, line, cell }: Fields): Failure {
  return {
    message: sentence(message),
    file: file === null ? null : sentence(file),
    line: ordinal(line),
    cell: ordinal(cell),
  };
}

function ordinal(value: unknown): number | null {
  return Number.isSafeInteger(value) && Number(value) >= 1 ? Number(value) : null;
}

function amount(value: unknown): number | null {
  return typeof value === "number" && value >= 0 && value <= Number.MAX_SAFE_INTEGER ? value : null;
}

function sentence(value: unknown): string {
  return text(value, Number.POSITIVE_INFINITY).slice(0, LIMITS.messageChars);
}
