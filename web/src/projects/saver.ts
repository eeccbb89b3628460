// Saves one open project after every change, one write at a time.
//
// When another tab has changed the project, this tab goes on in a copy, so both versions are kept. A closing
// page cannot wait for IndexedDB, so it leaves what is unsaved in localStorage for the next page to store.

import { forget, recall, remember, rememberedKeys } from "../remembered.ts";
import { randomId } from "../util.ts";
import { storeProject, type Writer } from "./database.ts";
import type { Project } from "./project.ts";

const LEFTOVER = "unsaved.";

export interface SaverEvents {
  saved(): void;
  failed(error: unknown): void;
  /** The project has a new id and name from now on. */
  copied(identity: Pick<Project, "id" | "name">): void;
}

interface Leftover {
  writer: Writer;
  project: Omit<Project, "files"> & { files: { path: string; content: string | number[] }[] };
}

export class Saver {
  private readonly writer: Writer;
  private unsaved: Project | undefined;
  private writing: Promise<void> = Promise.resolve();

  constructor(
    openedRevision: string | null,
    private readonly events: SaverEvents,
  ) {
    this.writer = { id: randomId(), opened: openedRevision };
  }

  get hasUnsaved(): boolean {
    return this.unsaved !== undefined;
  }

  save(project: Project): void {
    this.unsaved = project;
    void this.settle();
  }

  /** Resolves when the latest change has been stored, or has failed once more. */
  settle(): Promise<void> {
    this.writing = this.writing.then(() => this.write()).catch((error) => this.events.failed(error));
    return this.writing;
  }

  /** Gives up on what is unsaved, because the project is being deleted. */
  abandon(): Promise<void> {
    this.unsaved = undefined;
    return this.writing;
  }

  leaveUnsaved(): void {
    if (!this.unsaved) return;
    const files = this.unsaved.files.map(({ path, content }) => ({
      path,
      content: typeof content === "string" ? content : Array.from(content),
    }));
    const leftover: Leftover = { writer: this.writer, project: { ...this.unsaved, files } };
    remember("localStorage", LEFTOVER + this.writer.id, leftover);
  }

  private async write(): Promise<void> {
    while (this.unsaved) {
      const project = this.unsaved;
      if (await storeProject(project, this.writer)) {
        if (this.unsaved !== project) continue;
        this.unsaved = undefined;
        forget("localStorage", LEFTOVER + this.writer.id);
        this.events.saved();
      } else if (this.unsaved) {
        const identity = copyIdentity(project);
        this.unsaved = { ...this.unsaved, ...identity };
        this.events.copied(identity);
      }
    }
  }
}

/** Stores whatever closed pages left unsaved. */
export async function storeLeftovers(): Promise<void> {
  for (const key of rememberedKeys("localStorage", LEFTOVER)) {
    const leftover = recall<Leftover>("localStorage", key);
    if (!leftover) continue;
    const files = leftover.project.files.map(({ path, content }) => ({
      path,
      content: typeof content === "string" ? content : Uint8Array.from(content),
    }));
    const project = { ...leftover.project, files };
    if (!(await storeProject(project, leftover.writer))) {
      await storeProject({ ...project, ...copyIdentity(project) }, leftover.writer);
    }
    forget("localStorage", key);
  }
}

function copyIdentity({ name }: Project): Pick<Project, "id" | "name"> {
  return { id: randomId(), name: `${name} (other tab)` };
}
