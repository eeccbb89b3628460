// The open project: how one is opened, edited and kept. Opening never overwrites anything, since each
// edited example and each set of opened files is a project of its own.

import { getExample } from "../server/api.ts";
import type { SavePhase } from "../state/state.ts";
import type { Store } from "../state/store.ts";
import { messageOf } from "../util.ts";
import { deleteProject, listProjects, loadProject } from "./database.ts";
import { markPlace, type Place } from "./place.ts";
import { blankProject, checkNewPath, type Project, projectFromExample, projectFromFiles } from "./project.ts";
import { Saver } from "./saver.ts";

const MAX_NAME_CHARS = 80;

export class Workspace {
  private saver = this.newSaver(null);

  /** `onLeave` is called just before another project replaces the open one. */
  constructor(
    private readonly store: Store,
    private readonly onLeave: () => void,
  ) {
    addEventListener("pagehide", () => this.saver.leaveUnsaved());
    addEventListener("beforeunload", (event) => store.state.save === "failed" && event.preventDefault());
    addEventListener("focus", () => void this.listProjects());
  }

  async open(place: Place): Promise<void> {
    if ("example" in place) {
      await this.show(projectFromExample(await getExample(place.example)), null, "unedited");
      return;
    }
    await this.saver.settle();
    const stored = await loadProject(place.project);
    if (!stored) throw new Error("That project is no longer in this browser.");
    await this.show(stored.project, stored.revision, "saved");
  }

  async openFiles(files: readonly File[]): Promise<void> {
    const project = await projectFromFiles(files);
    await this.show(project, null, "unedited");
    this.change(project);
  }

  openBlank(): Promise<void> {
    return this.show(blankProject(), null, "unedited");
  }

  /** The open project, once its latest change has been written. */
  async saved(): Promise<Project> {
    await this.saver.settle();
    return this.project;
  }

  edit(path: string, content: string): void {
    const files = this.project.files.map((file) => (file.path === path ? { path, content } : file));
    this.change({ ...this.project, files });
  }

  /** Throws if the name will not do. */
  addFile(path: string): void {
    checkNewPath(this.project, path);
    this.change({ ...this.project, files: [...this.project.files, { path, content: "" }] });
    this.store.dispatch({ type: "fileChosen", path });
  }

  removeFile(path: string): void {
    this.change({ ...this.project, files: this.project.files.filter((file) => file.path !== path) });
  }

  rename(name: string): void {
    this.change({ ...this.project, name: name.slice(0, MAX_NAME_CHARS), example: null });
  }

  async delete(id: string): Promise<void> {
    const isOpen = id === this.store.state.project?.id;
    if (isOpen) await this.saver.abandon();
    await deleteProject(id);
    if (isOpen) await this.openBlank();
    await this.listProjects();
  }

  async listProjects(): Promise<void> {
    const projects = await listProjects().catch(() => undefined);
    if (projects) this.store.dispatch({ type: "projectsListed", projects });
  }

  private get project(): Project {
    const { project } = this.store.state;
    if (!project) throw new Error("No project is open yet.");
    return project;
  }

  private async show(project: Project, revision: string | null, save: SavePhase): Promise<void> {
    await this.saver.settle();
    if (this.saver.hasUnsaved && !confirm("Your changes could not be saved. Leave them behind?")) {
      throw new Error("Nothing was opened, so your unsaved changes are still here.");
    }
    this.onLeave();
    this.saver = this.newSaver(revision);
    this.store.dispatch({ type: "projectOpened", project, save });
    this.store.dispatch({ type: "noticeDismissed", subject: "storage" });
    // An untouched blank project is not stored, so there is nothing to come back to.
    if (project.example || revision) markPlace(project);
    else history.replaceState(null, "", "/");
  }

  private change(changed: Project): void {
    const project = changed.example
      ? { ...changed, example: null, name: `${changed.name} (my copy)` }
      : changed;
    this.store.dispatch({ type: "projectChanged", project });
    if (this.store.state.save !== "failed") this.store.dispatch({ type: "saveChanged", save: "saving" });
    markPlace(project);
    this.saver.save(project);
  }

  private newSaver(revision: string | null): Saver {
    return new Saver(revision, {
      saved: () => {
        this.store.dispatch({ type: "saveChanged", save: "saved" });
        this.store.dispatch({ type: "noticeDismissed", subject: "storage" });
        void this.listProjects();
      },
      failed: (error) => {
        this.store.dispatch({ type: "saveChanged", save: "failed" });
        this.store.notify(
          "storage",
          `Your changes are not being saved: this browser's storage is full or turned off (${messageOf(error)}). Download your files, or delete an old project.`,
        );
      },
      copied: (identity) => {
        const project = { ...this.project, ...identity };
        this.store.dispatch({ type: "projectChanged", project });
        markPlace(project);
        this.store.notify(
          "workspace",
          `Another tab changed this project too. Both versions are kept: this one is now “${project.name}”.`,
        );
      },
    });
  }
}
