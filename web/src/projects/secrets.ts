// Keeps this browser's token out of whatever is sent to other people. The check knows no format: it looks at every
// key, text and byte of what it is given, so a new field is covered from the start.

import { currentToken } from "../api/token.ts";
import type { Drawing } from "../protocol/drawing.ts";
import { isNotebook } from "./paths.ts";

/** A shorter token could be in any text by chance. */
const TELLING_CHARS = 8;
/** Either half of a token this long tells too. So one that is cut short or in two is found. */
const HALVED_CHARS = 32;
// biome-ignore lint/suspicious/noControlCharactersInRegex: terminal escapes begin with one
const UNSEEN = /\x1b\[[0-9;?]{0,40}[A-Za-z]|\s/g;

const PRINTED = "What the run printed";
const NAMES: Record<string, string> = {
  title: "The title",
  description: "The description",
  instructions: "The instructions",
  note: "The note",
  args: "The arguments",
  controls: "A control",
  console: PRINTED,
  output: PRINTED,
  canvas: "What the run drew",
  charts: "A chart",
  series: "A chart",
  figures: "A figure",
  pictures: "A figure",
  inspections: "The inspector",
  runs: "The name or the settings of a ticked run",
};

/** Throws if any of `sent` would give away this browser's access to the server. `files` are as in `Contents`. */
export function checkHasNoToken(...sent: object[]): void {
  const signs = signsOfToken();
  if (signs.length === 0) return;
  for (const [field, value] of sent.flatMap((each) => Object.entries(each))) {
    if (field !== "files") {
      if (holds(value, signs)) refuseToken(NAMES[field] ?? "What you are sending");
      continue;
    }
    for (const [path, content] of Object.entries(value as object)) {
      if (holds(path, signs)) refuseToken("The name of a file");
      if (holds(content, signs) || (isNotebook(path) && holds(parsed(content), signs)))
        refuseToken(isNotebook(path) ? `A cell or an output of ${path}` : path);
    }
  }
}

function refuseToken(where: string): never {
  throw new Error(
    `${where} would give away your token for this server. Take it out, or leave that part out.`,
  );
}

/** Reads what a canvas is told to write, since its pixels cannot be searched afterwards. */
export class CanvasWatch {
  hasToken = false;
  private tail = "";

  hear({ uses, details }: Drawing): void {
    let text = this.tail;
    for (const use of uses) {
      const detail = details[use];
      if (typeof detail === "object" && detail?.kind === "label") text += detail.text;
    }
    const signs = signsOfToken();
    this.hasToken ||= signs.some((sign) => text.includes(sign));
    this.tail = text.slice(-(signs[0]?.length ?? 1));
  }

  /** Throws if a picture or a recording of the canvas could show the token. */
  check(): void {
    if (this.hasToken) refuseToken("What the run drew");
  }
}

function signsOfToken(): string[] {
  const token = (currentToken() ?? "").replace(UNSEEN, "");
  const middle = Math.ceil(token.length / 2);
  if (token.length >= HALVED_CHARS) return [token.slice(0, middle), token.slice(middle)];
  return token.length >= TELLING_CHARS ? [token] : [];
}

/** The texts of one field are read in order, as one, since the token may have come in pieces. */
function holds(given: unknown, signs: string[]): boolean {
  const hasSign = (text: string) => signs.some((sign) => text.includes(sign));
  const fields = new Map<string, string>();
  const add = (field: string, text: string) => fields.set(field, (fields.get(field) ?? "") + text);
  const keys = new Set<string>();
  const waiting: [string, unknown][] = [["", given]];
  for (const [field, value] of waiting) {
    if (typeof value === "string") {
      if (field !== "base64") add(field, value);
      else if (hasSign(decoded(value))) return true;
    } else if (value instanceof Uint8Array) {
      if (hasSign(new TextDecoder("latin1").decode(value))) return true;
    } else if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) continue;
    else if (Symbol.iterator in value)
      for (const item of value as Iterable<unknown>) waiting.push([field, item]);
    else {
      for (const entry of Object.entries(value)) {
        keys.add(entry[0]);
        waiting.push(entry);
      }
    }
  }
  return [...keys].some(hasSign) || [...fields.values()].some((text) => hasSign(text.replace(UNSEEN, "")));
}

/** A notebook's own field of that name may be anything. */
function decoded(base64: string): string {
  try {
    return atob(base64);
  } catch {
    return base64;
  }
}

/** In a notebook's file, lines and escapes may part what is shown whole. */
function parsed(content: unknown): unknown {
  try {
    return JSON.parse(String(content));
  } catch {
    return null;
  }
}
