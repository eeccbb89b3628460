// Saves an open project that only this browser has, after every change and one write at a time.
//
// When another tab has changed the project, this tab goes on in a copy, so both versions are kept. A closing
// page cannot wait for IndexedDB, so it leaves what is unsaved in localStorage for the next page to store.

import { randomId } from "../lib/ids.ts";
import { readStored, removeStored, storedKeys, writeStored } from "../lib/storage.ts";
import { isLarge, type LargeFile, type ProjectFile } from "../protocol/sandbox.ts";
import { loadProject, type Stored, storeProject, type Writer } from "./database.ts";
import { PROJECT_DEFAULTS, type Project, studentOf } from "./project.ts";

const LEFTOVER = "unsaved.";
/** localStorage holds a few million characters, and a byte takes up to four. */
const MAX_LEFTOVER_BYTES = 500_000;

/** Keeps one open project. */
export interface Saver {
  /** Whether leaving the project now would lose something. */
  readonly hasUnsaved: boolean;
  /** Whether closing the page now would lose something, or keep it from the server. */
  readonly isAtRisk: boolean;
  /** A `label` names the change in the project's history. */
  save(project: Project, label?: string): void;
  /** Resolves when this browser has stored the latest change, or has failed once more. */
  settle(): Promise<void>;
  /** Gives up on what is unsaved, because the project is being left or deleted. */
  close(): Promise<void>;
  /** Does what a closing page still can. */
  leaveUnsaved(): void;
}

interface SaverEvents {
  saved(): void;
  failed(error: unknown): void;
  /** The project has a new id and name from now on. */
  copied(identity: Pick<Project, "id" | "name">): void;
}

interface Leftover {
  writer: Writer;
  /** A file without content is as it was stored. */
  project: Omit<Project, "files"> & { files: { path: string; content?: string | number[] | LargeFile }[] };
}

export class BrowserSaver implements Saver {
  private readonly writer: Writer;
  private stored: readonly ProjectFile[];
  private unsaved: Project | undefined;
  private writing: Promise<void> = Promise.resolve();

  constructor(
    opened: Stored | undefined,
    private readonly events: SaverEvents,
  ) {
    this.writer = { id: randomId(), opened: opened?.revision ?? null };
    this.stored = opened?.project.files ?? [];
  }

  get hasUnsaved(): boolean {
    return this.unsaved !== undefined;
  }

  get isAtRisk(): boolean {
    const lengths = this.changedFiles().map(({ content }) => (isLarge(content) ? 0 : content.length));
    return lengths.reduce((sum, length) => sum + length, 0) > MAX_LEFTOVER_BYTES;
  }

  save(project: Project): void {
    this.unsaved = project;
    void this.settle();
  }

  settle(): Promise<void> {
    this.writing = this.writing.then(() => this.write()).catch((error) => this.events.failed(error));
    return this.writing;
  }

  close(): Promise<void> {
    this.unsaved = undefined;
    return this.writing;
  }

  leaveUnsaved(): void {
    if (!this.unsaved) return;
    const changed = new Set(this.changedFiles());
    const files = this.unsaved.files.map((file) => {
      const { path, content } = file;
      if (!changed.has(file)) return { path };
      if (!(content instanceof Uint8Array)) return { path, content };
      return content.length > MAX_LEFTOVER_BYTES ? { path } : { path, content: Array.from(content) };
    });
    const leftover: Leftover = { writer: this.writer, project: { ...this.unsaved, files } };
    writeStored("localStorage", LEFTOVER + this.writer.id, leftover);
  }

  private changedFiles(): ProjectFile[] {
    const stored = new Set(this.stored);
    return this.unsaved?.files.filter((file) => !stored.has(file)) ?? [];
  }

  private async write(): Promise<void> {
    while (this.unsaved) {
      const project = this.unsaved;
      if (await storeProject(project, this.writer, this.stored)) {
        this.stored = project.files;
        if (this.unsaved !== project) continue;
        this.unsaved = undefined;
        removeStored("localStorage", LEFTOVER + this.writer.id);
        this.events.saved();
      } else if (this.unsaved) {
        const identity = copyIdentity(project);
        this.unsaved = { ...this.unsaved, ...identity };
        this.stored = [];
        this.events.copied(identity);
      }
    }
  }
}

/** Stores whatever closed pages left unsaved. */
export async function storeLeftovers(): Promise<void> {
  for (const key of storedKeys("localStorage", LEFTOVER)) {
    const leftover = readStored<Leftover>("localStorage", key);
    if (!leftover) continue;
    const before = (await loadProject(leftover.project.id))?.project;
    const stored = before?.files ?? [];
    const files = leftover.project.files.flatMap(({ path, content }) => {
      if (content === undefined) return stored.filter((file) => file.path === path);
      return [{ path, content: Array.isArray(content) ? Uint8Array.from(content) : content }];
    });
    const origin = before?.origin ?? leftover.project.origin ?? null;
    const project = { ...PROJECT_DEFAULTS, ...leftover.project, origin, files };
    if (!(await storeProject(project, leftover.writer, stored))) {
      await storeProject({ ...project, ...copyIdentity(project) }, leftover.writer, []);
    }
    removeStored("localStorage", key);
  }
}

function copyIdentity({ id, name }: Project): Pick<Project, "id" | "name"> {
  const student = studentOf(id);
  return { id: student ? `${randomId()}-${student}` : randomId(), name: `${name} (other tab)` };
}
