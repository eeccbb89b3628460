// One project on the server, by its REST routes.

import { request, ServerError, serverGone } from "../../api/client.ts";
import { fromBase64, toBase64 } from "../../lib/bytes.ts";
import { MAX_SMALL_FILE_BYTES } from "../../protocol/limits.ts";
import type * as Rest from "../../protocol/rest.ts";
import { type FileContent, isLarge, type ProjectFile } from "../../protocol/sandbox.ts";
import { uploadFile } from "../large.ts";
import { type Project, sizeOf } from "../project.ts";
import type { Entry, Snapshot } from "./entry.ts";
import type { Remote } from "./exchange.ts";
import { byPath, isSameFile } from "./merge.ts";

export const VERSIONS_A_PAGE = 50;

const MAX_READ_BYTES = 32 * 2 ** 20;
/** A browser finishes requests for a closed page only while they come to 64 KiB together. */
const MAX_PARTING_BYTES = 60_000;
/** A request is given up after this long, and a millisecond more for each few bytes that it moves. */
const PATIENCE_MS = 20_000;
const SLOWEST_BYTES_A_MS = 20;

const uploaded = new WeakMap<ProjectFile, string>();

interface Options {
  /** Whose copy of a lesson it is, when the owner reads one. */
  person?: string;
  /** Called before each request. It throws if that must not be made. */
  check?(): void;
}

export class RemoteProject implements Remote {
  /** By hash, what was uploaded for a save that met a conflict. The other save may have the same bytes. */
  private readonly offered = new Map<string, ProjectFile>();

  constructor(
    private readonly id: string,
    private readonly options: Options = {},
  ) {}

  async head(known: Snapshot | null): Promise<Snapshot | "absent" | "deleted" | "changed"> {
    try {
      return await this.withContents(await this.ask("GET", ""), known);
    } catch (error) {
      if (isProblem(error, "no-such-project")) return "absent";
      if (isProblem(error, "project-deleted")) return "deleted";
      throw error;
    }
  }

  async version(number: number, known: Snapshot | null): Promise<Snapshot | "changed"> {
    return this.withContents(await this.outline(number), known);
  }

  outline(number: number): Promise<Rest.StoredProject> {
    return this.ask("GET", `/versions/${number}`);
  }

  versionsBefore(before?: number): Promise<Rest.ProjectVersion[]> {
    return this.ask("GET", `/versions?limit=${VERSIONS_A_PAGE}${before ? `&before=${before}` : ""}`);
  }

  async *versions(): AsyncGenerator<Rest.ProjectVersion> {
    let page: Rest.ProjectVersion[] = [];
    do {
      page = await this.versionsBefore(page.at(-1)?.number);
      yield* page;
    } while (page.length === VERSIONS_A_PAGE);
  }

  /** Throws if the project has been saved since `revision`. */
  async delete(revision: string | undefined): Promise<void> {
    await this.ask("DELETE", revision ? `?base=${revision}` : "");
  }

  async save(entry: Entry): Promise<Snapshot | "conflict" | { lost: string[] }> {
    const { project } = entry;
    const hashes = knownHashes(entry);
    for (;;) {
      for (const file of project.files) {
        const { path, content } = file;
        if (hashes.has(path) || isLarge(content) || sizeOf(file) <= MAX_SMALL_FILE_BYTES) continue;
        this.options.check?.();
        const { sha256 } = await uploadFile(this.id, path, new Blob([content]));
        uploaded.set(file, sha256);
        hashes.set(path, sha256);
      }
      try {
        return snapshotOf(await this.ask("PUT", "", bodyOf(entry, hashes)), project);
      } catch (error) {
        if (isProblem(error, "conflict")) {
          for (const file of project.files) {
            const hash = uploaded.get(file);
            if (hash) this.offered.set(hash, file);
          }
          return "conflict";
        }
        if (!isProblem(error, "missing-files")) throw error;
        const missing = new Set(error.problem.hashes as string[]);
        const files = project.files.filter(({ path }) => missing.has(hashes.get(path) ?? ""));
        const lost = files.filter(({ content }) => isLarge(content));
        if (lost.length > 0) return { lost: lost.map(({ path }) => path) };
        if (files.length === 0) throw error;
        for (const { path } of files) hashes.delete(path);
      }
    }
  }

  /** Saves from a page that is closing, if `partingBody` allows it. Nobody hears the answer. */
  saveInParting(entry: Entry): void {
    const body = partingBody(entry);
    if (body) this.ask("PUT", "", body, { keepalive: true, signal: null }).catch(() => {});
  }

  async withContents(stored: Rest.StoredProject, known: Snapshot | null): Promise<Snapshot | "changed"> {
    const { person } = this.options;
    const held = new Map(known?.project.files.map((file) => [known.hashes.get(file.path), file]));
    for (const [sha256, file] of this.offered) if (!held.has(sha256)) held.set(sha256, file);
    const fetched = await this.contents(
      stored.files.filter(({ sha256, size }) => !held.has(sha256) && size <= MAX_SMALL_FILE_BYTES),
    );
    const files: ProjectFile[] = [];
    for (const { path, sha256, size } of stored.files) {
      const file = held.get(sha256);
      const large = size > MAX_SMALL_FILE_BYTES ? { sha256, size, ...(person && { person }) } : undefined;
      const content = file?.content ?? large ?? fetched.get(sha256);
      if (content === undefined) return "changed";
      files.push(file?.path === path ? file : { path, content });
    }
    const { id, name, origin, entry, args, folders } = stored;
    return snapshotOf(stored, { id, name, example: null, origin, entry, args, folders, files });
  }

  /** By hash. */
  private async contents(files: readonly Rest.StoredFile[]): Promise<Map<string, FileContent>> {
    const batches: { hashes: string[]; size: number }[] = [];
    for (const { sha256, size } of files) {
      const batch = batches.find((each) => each.size + size <= MAX_READ_BYTES);
      if (batch) Object.assign(batch, { hashes: [...batch.hashes, sha256], size: batch.size + size });
      else batches.push({ hashes: [sha256], size });
    }
    const all = new Map<string, FileContent>();
    for (const { hashes, size } of batches) {
      const body = JSON.stringify({ hashes });
      const { contents } = await this.ask<Rest.FileContents>("POST", "/contents", body, patience(size));
      for (const [sha256, content] of Object.entries(contents)) {
        all.set(sha256, typeof content === "string" ? content : fromBase64(content.base64));
      }
    }
    return all;
  }

  private async ask<Answer>(
    method: string,
    path: string,
    body?: string,
    init: RequestInit = patience(body?.length ?? 0),
  ): Promise<Answer> {
    const { person, check } = this.options;
    check?.();
    const query = person ? `?person=${encodeURIComponent(person)}` : "";
    const response = await request(`projects/${this.id}${path}${query}`, { method, body, ...init });
    if (response.status === 204) return undefined as Answer;
    return response.json().catch(() => {
      throw serverGone();
    });
  }
}

/** The save that a closing page can still make, or nothing if too much has changed. */
export function partingBody(entry: Entry): string | undefined {
  const hashes = knownHashes(entry);
  const changed = entry.project.files.filter(({ path }) => !hashes.has(path));
  if (changed.reduce((size, file) => size + sizeOf(file), 0) > MAX_PARTING_BYTES) return undefined;
  const body = bodyOf({ ...entry, sequence: entry.sequence + 1 }, hashes);
  return new Blob([body]).size <= MAX_PARTING_BYTES ? body : undefined;
}

export function isProblem(error: unknown, kind: string): error is ServerError {
  return error instanceof ServerError && String(error.problem.type).endsWith(kind);
}

/** By path, of the files that the server should hold already. */
function knownHashes({ project, base }: Entry): Map<string, string> {
  const old = byPath(base?.project);
  const hashes = new Map<string, string>();
  for (const file of project.files) {
    const { path, content } = file;
    const asBefore = isSameFile(file, old.get(path)) ? base?.hashes.get(path) : undefined;
    const hash = isLarge(content) ? content.sha256 : (asBefore ?? uploaded.get(file));
    if (hash) hashes.set(path, hash);
  }
  return hashes;
}

function bodyOf({ project, base, writer, sequence, label }: Entry, hashes: Map<string, string>): string {
  const { name, entry, args, origin, folders } = project;
  const files = project.files.map(({ path, content }) => {
    if (hashes.has(path) || isLarge(content)) return { path, sha256: hashes.get(path) };
    return typeof content === "string" ? { path, text: content } : { path, base64: toBase64(content) };
  });
  const save = { base: base?.revision, writer, sequence, label };
  return JSON.stringify({ ...save, name, entry, args, origin, folders, files });
}

function snapshotOf(
  { revision, saved, writer, sequence, files }: Rest.StoredProject,
  project: Project,
): Snapshot {
  const hashes = new Map(files.map(({ path, sha256 }) => [path, sha256]));
  return { revision, saved, writer, sequence, project, hashes };
}

function patience(bytes: number): RequestInit {
  return { signal: AbortSignal.timeout(PATIENCE_MS + Math.ceil(bytes / SLOWEST_BYTES_A_MS)) };
}
