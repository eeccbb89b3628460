// Keeps a run's files and the project's in step, in both directions.

import { fileAt, type Project } from "../projects/project.ts";
import type { Changes, Keep, TreeChanges } from "../protocol/sandbox.ts";
import type { RunEvents } from "./events.ts";
import { NO_TREE, RunFiles } from "./files.ts";
import { Keeper, type ProjectStore } from "./keeping.ts";

/** Where a run gets its files. */
export interface ProjectSource {
  current(): Project | null;
  /** The same, once its latest change is safe. */
  saved(): Promise<Project>;
  store?: ProjectStore;
}

export class RunProject {
  private readonly files: RunFiles;
  private readonly keeper: Keeper;

  constructor(
    private readonly source: ProjectSource,
    private readonly events: RunEvents,
    given: Project,
    runId: string,
    life: AbortSignal,
  ) {
    this.files = new RunFiles(given);
    this.keeper = new Keeper(runId, source.store, life);
    this.keeper.allow(given.files);
  }

  /** The user's edits that the run has not seen. It is then taken to have them. */
  catchUp(): TreeChanges {
    const changes = this.files.catchUp(this.source.current() ?? NO_TREE);
    this.keeper.allow(changes.written);
    return changes;
  }

  take(changes: Changes): void {
    this.events.announce(changes); // first, so that the project has taken what it will
    this.files.acknowledge(changes, this.source.current() ?? NO_TREE);
  }

  keep(message: Keep): void {
    void this.keeper.answer(message, (written) => {
      this.take({ type: "files", written, removed: message.removed });
      const isTaken = written.every(
        ({ path, content }) => fileAt(this.source.current(), path)?.content === content,
      );
      if (!isTaken) throw new Error("The project has changed since the run began, and has no place for it.");
    });
  }
}
