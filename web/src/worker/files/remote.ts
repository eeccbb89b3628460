// Reads and stores large files on the server, with the run's ticket (torchyard/projects/run_routes.py).
//
// It is called from within system calls, where Python cannot be suspended, so each request blocks. No message
// of the page's can arrive meanwhile: the page leaves its answers with the server.

import type { FromSandbox, Keep, LargeFile, Start } from "../../protocol/sandbox.ts";
import { BLOCK_BYTES, Body, type FetchBlock, type Source } from "./body.ts";
import { Refusal } from "./refusal.ts";
import { ifPossible } from "./system.ts";

const PIECE_BYTES = 2 ** 23;
const CACHED_BLOCKS = 2 ** 28 / BLOCK_BYTES;
const REQUEST_MS = 150_000;
const RETRYING_MS = 30_000;
const RETRY_PAUSE_MS = 500;
/** The server holds each for five seconds. */
const ANSWER_POLLS = 24;
/** No answer, or a proxy's. */
const UNREACHABLE = [0, 502, 504];
const BROKEN_OFF = 409;
const CODES: Record<number, Refusal["code"]> = { 413: "EFBIG", 507: "ENOSPC" };

type Query = Record<string, string | number>;

/** The server has given up on an upload that fell silent. */
class BrokenOff extends Refusal {}

export class Remote {
  /** Whether the server knows of every large file that the page has given the run. */
  isGranted = false;
  private asked = 0;
  /** The least recently used first. */
  private readonly cache = new Map<string, Uint8Array>();
  /** Where the last fetch ended, and its length in blocks. */
  private ahead = { key: "", count: 0 };

  constructor(
    private readonly access: Pick<Start, "runUrl" | "ticket">,
    private readonly post: (message: FromSandbox) => void,
  ) {}

  /** The members of an unpacked archive come with their neighbours, if all of them can be remembered. */
  readonly fetchBlock: FetchBlock = (file, index, wanted) => {
    const { sha256, size, cachedAt = 0, within } = file;
    if (within === undefined || within > CACHED_BLOCKS * BLOCK_BYTES) return this.block(file, index, wanted);
    const whole = new Body(this.fetchBlock);
    whole.become({ sha256, size: within, cachedAt: 0 });
    return whole.bytes(cachedAt + index * BLOCK_BYTES, cachedAt + Math.min(size, (index + 1) * BLOCK_BYTES));
  };

  /** Reading on from the last fetch doubles the next one. */
  private block(file: Source, index: number, wanted: number): Uint8Array {
    const keyOf = (at: number) => `${file.sha256} ${file.cachedAt} ${file.size} ${at}`;
    const key = keyOf(index);
    if (!this.cache.has(key)) {
      const readAhead = this.ahead.key === key ? 2 * this.ahead.count : 1;
      const blocks = Math.min(Math.max(wanted, readAhead), PIECE_BYTES / BLOCK_BYTES);
      const bytes = this.read(file, index * BLOCK_BYTES, blocks * BLOCK_BYTES);
      for (let at = 0; at < bytes.length; at += BLOCK_BYTES) {
        this.remember(keyOf(index + at / BLOCK_BYTES), bytes.slice(at, at + BLOCK_BYTES));
      }
      this.ahead = { key: keyOf(index + blocks), count: blocks };
    }
    return this.remember(key, this.cache.get(key) as Uint8Array);
  }

  /** Returns once the server knows which of the project's files the run may read. */
  getGrant(): void {
    if (!this.isGranted) this.ask();
  }

  /** Throws unless the person could store a file of this size. */
  checkRoom(size: number): void {
    this.request("room", { size });
  }

  /** The parts that are still as in a stored file are copied on the server. */
  store(body: Body, path: string, onProgress: (fraction: number) => void): LargeFile {
    this.getGrant();
    try {
      return this.upload(body, path, onProgress);
    } catch (error) {
      if (!(error instanceof BrokenOff)) throw error;
      return this.upload(body, path, onProgress);
    }
  }

  private upload(body: Body, path: string, onProgress: (fraction: number) => void): LargeFile {
    const { size } = body;
    for (let start = 0; ; start += PIECE_BYTES) {
      const end = Math.min(size, start + PIECE_BYTES);
      const source = body.sourceOf(start, end);
      const answer = source
        ? this.request("write", { path, size, start, count: end - start, ...copyOf(source) })
        : this.request("write", { path, size, start }, body.bytes(start, end));
      if (end === size) return jsonIn<LargeFile>(answer);
      onProgress(end / size);
    }
  }

  /** Waits until the page has saved these changes, and has told the server what the run may read. */
  ask(changes: Pick<Keep, "written" | "removed"> = { written: [], removed: [] }): void {
    const number = ++this.asked;
    this.post({ type: "keep", number, ...changes });
    for (let polls = 0; polls < ANSWER_POLLS; polls++) {
      const answer = this.request("answer", { number });
      const { answered, refusal } = jsonIn<{ answered: number; refusal: string | null }>(answer);
      if (answered < number) continue;
      this.isGranted = true;
      if (refusal !== null) throw new Refusal("EIO", refusal);
      return;
    }
    throw new Refusal("EIO", "The page did not hear from the server in time.");
  }

  private read({ sha256, size, cachedAt }: Source, start: number, most: number): Uint8Array {
    if (cachedAt === undefined) this.getGrant();
    const count = Math.min(most, size - start);
    const bytes = new Uint8Array(
      this.request("read", { sha256, store: storeOf(cachedAt), start: start + (cachedAt ?? 0), count }),
    );
    if (bytes.length !== count) throw new Refusal("EIO", "The server's copy is cut short.");
    return bytes;
  }

  private remember(key: string, block: Uint8Array): Uint8Array {
    this.cache.delete(key);
    this.cache.set(key, block);
    const [oldest] = this.cache.keys();
    if (oldest && this.cache.size > CACHED_BLOCKS) this.cache.delete(oldest);
    return block;
  }

  private request(route: string, query: Query, piece = new Uint8Array()): ArrayBuffer {
    const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, `${value}`]));
    const url = `${this.access.runUrl}/files/${route}?${search}`;
    const body = new Blob([this.access.ticket, piece]);
    let { status, response } = send(url, body);
    for (let waited = 0; UNREACHABLE.includes(status); ) {
      if (waited > RETRYING_MS) throw new Refusal("EIO", "The server cannot be reached.");
      const began = performance.now();
      while (performance.now() < began + RETRY_PAUSE_MS); // nothing else can wait here
      ({ status, response } = send(url, body));
      waited += Math.min(performance.now() - began, RETRYING_MS / 2); // the laptop may have slept
    }
    if (status === BROKEN_OFF) throw new BrokenOff("EIO", "The upload was broken off.");
    if (status < 300) return response;
    throw new Refusal(
      CODES[status] ?? "EIO",
      detailIn(response) ?? `The server answered with status ${status}.`,
    );
  }
}

/** As in torchyard/wire/stored.py. */
export function storeOf(cachedAt: number | undefined): string {
  return cachedAt === undefined ? "project" : "cache";
}

function copyOf({ sha256, cachedAt }: Source): Query {
  return { source: sha256, store: storeOf(cachedAt), offset: cachedAt ?? 0 };
}

function send(url: string, body: Blob): { status: number; response: ArrayBuffer } {
  const request = new XMLHttpRequest();
  request.open("POST", url, false);
  request.responseType = "arraybuffer";
  request.timeout = REQUEST_MS;
  try {
    request.send(body);
  } catch {
    // Its status is 0.
  }
  return request;
}

function jsonIn<Answer>(bytes: ArrayBuffer): Answer {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw new Refusal("EIO", "Something between this browser and the server turned the request away.");
  }
}

function detailIn(bytes: ArrayBuffer): string | undefined {
  return ifPossible(() => jsonIn<{ detail?: string }>(bytes).detail);
}
