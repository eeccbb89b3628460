// The open project: how one is opened, edited and kept. Opening never overwrites anything, since each
// edited example and each set of opened files is a project of its own.

import { signal } from "@preact/signals";
import { getExample } from "../api/client.ts";
import { serverUrl } from "../api/urls.ts";
import { messageOf } from "../lib/errors.ts";
import { MAX_FILES, tooLarge } from "../protocol/limits.ts";
import type { ProjectFile } from "../protocol/sandbox.ts";
import type { Notices } from "../ui/notices.ts";
import { deleteProject, listProjects, loadProject, type Stored } from "./database.ts";
import { checked, withFiles, withMove, withNewFile, withNewFolder, without } from "./edits.ts";
import { isWithin } from "./paths.ts";
import { markPlace, type Place } from "./place.ts";
import {
  blankProject,
  contentFrom,
  fileAt,
  MAX_NAME_CHARS,
  newProject,
  type Project,
  type ProjectSummary,
  projectFromExample,
} from "./project.ts";
import { Saver } from "./saver.ts";
import { WorkspaceState } from "./state.ts";
import type { Move } from "./tabs.ts";
import { TaskQueue } from "./tasks.ts";
import { type Loss, withRestored } from "./undo.ts";

const MAX_UNDOS = 10;

/** Methods that change the tree throw if they cannot, unless they say otherwise. */
export class Workspace {
  readonly state = new WorkspaceState();
  readonly tasks: TaskQueue;
  /** Those in this browser, newest first. */
  readonly projects = signal<readonly ProjectSummary[]>([]);
  private saver = this.newSaver(undefined);
  private losses: Loss[] = [];
  /** The open project came by a link, and is unedited. */
  private isBorrowed = false;

  /** `onLeave` is called just before another project replaces the open one. */
  constructor(
    private readonly notices: Notices,
    private readonly onLeave: () => void,
  ) {
    this.tasks = new TaskQueue(notices);
    addEventListener("pagehide", () => this.saver.leaveUnsaved());
    addEventListener("beforeunload", (event) => {
      if (this.state.save.value === "failed" || this.saver.isAtRisk) event.preventDefault();
    });
    addEventListener("focus", () => void this.listProjects());
  }

  get project(): Project {
    const project = this.state.project.value;
    if (!project) throw new Error("No project is open yet.");
    return project;
  }

  async open(place: Place): Promise<void> {
    if ("example" in place) return this.show(projectFromExample(await getExample(place.example)));
    await this.saver.settle();
    const stored = await loadProject(place.project);
    if (!stored) throw new Error("That project is no longer in this browser.");
    await this.show(stored.project, stored);
  }

  /** Opens a project that is not stored yet, and stores it. */
  async openNew(project: Project): Promise<void> {
    await this.show(checked(project));
    this.change(project);
  }

  /** Opens a link's project, under the link's address. As with an example, only an edited copy is stored. */
  async openBorrowed(project: Project): Promise<void> {
    const address = location.href;
    await this.show(project);
    this.isBorrowed = true;
    history.replaceState(null, "", address);
    document.title = `${project.name} · Torchyard`;
  }

  openBlank(): Promise<void> {
    return this.show(blankProject());
  }

  openCopy(): Promise<void> {
    const { id: _, name, ...fields } = this.project;
    return this.openNew(newProject({ ...fields, name: `${name} (copy)`, example: null }));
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

  addFile(path: string): void {
    this.change(withNewFile(this.project, path));
    this.state.showFile(path);
  }

  addFolder(path: string): void {
    this.change(withNewFolder(this.project, path));
  }

  /** Adds the user's files. Those that they replace can be had back. */
  addFiles(added: readonly ProjectFile[]): void {
    const files = added.flatMap(({ path }) => fileAt(this.project, path) ?? []);
    this.change(withFiles(this.project, added));
    if (files.length === 0) return;
    const what = files.length === 1 ? files[0]?.path : `${files.length} files`;
    this.offerUndo({ text: `Replaced ${what}.`, files, folders: [], replacements: added });
  }

  move(from: string, to: string): void {
    if (from !== to) this.change(withMove(this.project, from, to), { from, to });
  }

  remove(path: string): void {
    const files = this.project.files.filter((file) => isWithin(file.path, path));
    const folders = this.project.folders.filter((folder) => isWithin(folder, path));
    this.change(without(this.project, path));
    this.offerUndo({ text: `Deleted ${path}.`, files, folders, replacements: [] });
  }

  /** Brings back what was last deleted or replaced. */
  undo(): void {
    const loss = this.losses.at(-1);
    if (!loss) return;
    const { project, note } = withRestored(this.project, loss);
    this.change(project);
    if (note) this.notices.show("workspace", note);
    this.losses.pop();
    this.showUndo();
  }

  /** Takes what the script wrote and deleted. Never throws: the user hears of each file that is not kept. */
  receiveFiles(written: readonly ProjectFile[], removed: readonly string[] = []): void {
    const before = this.project;
    const gone = new Set(removed);
    gone.delete(before.entry);
    const kept = before.files.filter(({ path }) => !gone.has(path));
    let project = kept.length < before.files.length ? { ...before, files: kept } : before;
    const files = written.slice(0, MAX_FILES).map(({ path, content }) => ({
      path,
      content: content instanceof Uint8Array ? contentFrom(content) : content,
    }));
    try {
      if (files.length > 0) project = withFiles(project, files);
    } catch {
      project = files.reduce((partial, file) => this.withOutput(partial, file), project);
    }
    if (project !== before) this.change(project);
  }

  /** Says that a file which the script wrote is too large to keep. */
  refuseFile(path: string, size: number): void {
    this.notices.show("output", `A file that the script wrote was not kept. ${tooLarge({ path, size })}`);
  }

  setEntry(entry: string): void {
    this.change({ ...this.project, entry });
  }

  setArguments(args: readonly string[]): void {
    this.change({ ...this.project, args });
  }

  rename(name: string): void {
    this.leaveLink();
    this.change({ ...this.project, name: name.slice(0, MAX_NAME_CHARS), example: null });
  }

  async delete(id: string): Promise<void> {
    const isOpen = id === this.state.project.value?.id;
    if (isOpen) {
      this.onLeave(); // or its script could write a file, and so store it again
      await this.saver.abandon();
    }
    await deleteProject(id);
    if (isOpen) await this.openBlank();
    else await this.saver.settle(); // there may be room now for what could not be saved
    await this.listProjects();
  }

  async listProjects(): Promise<void> {
    const projects = await listProjects().catch(() => undefined);
    if (projects) this.projects.value = projects;
  }

  private withOutput(project: Project, file: ProjectFile): Project {
    try {
      return withFiles(project, [file]);
    } catch (error) {
      this.notices.show("output", `The script's ${file.path.slice(0, 80)} was not kept. ${messageOf(error)}`);
      return project;
    }
  }

  private offerUndo(loss: Loss): void {
    this.losses = [...this.losses, loss].slice(-MAX_UNDOS);
    this.showUndo();
  }

  private showUndo(): void {
    this.state.undo.value = this.losses.at(-1)?.text ?? null;
  }

  private async show(project: Project, stored?: Stored): Promise<void> {
    await this.saver.settle();
    if (this.saver.hasUnsaved && !confirm("Your changes could not be saved. Leave them behind?")) {
      throw new Error("Nothing was opened, so your unsaved changes are still here.");
    }
    this.onLeave();
    this.leaveLink();
    this.saver = this.newSaver(stored);
    this.losses = [];
    this.notices.dismiss("storage", "output", "fetched");
    this.state.open(project, stored ? "saved" : "unedited");
    // An untouched blank project is not stored, so there is nothing to come back to.
    if (project.example || stored) markPlace(project);
    else history.replaceState(null, "", serverUrl(""));
  }

  private change(changed: Project, move?: Move): void {
    const isCopy = changed.example || this.isBorrowed;
    const project = isCopy ? { ...changed, example: null, name: `${changed.name} (my copy)` } : changed;
    this.leaveLink();
    this.state.change(project, move);
    if (this.state.save.value !== "failed") this.state.save.value = "saving";
    markPlace(project);
    this.saver.save(project);
  }

  private leaveLink(): void {
    if (this.isBorrowed) history.replaceState(null, "", serverUrl(""));
    this.isBorrowed = false;
  }

  private newSaver(stored: Stored | undefined): Saver {
    return new Saver(stored, {
      saved: () => {
        this.state.save.value = "saved";
        this.notices.dismiss("storage");
        void this.listProjects();
      },
      failed: (error) => {
        this.state.save.value = "failed";
        this.notices.show(
          "storage",
          `Your changes are not being saved: this browser's storage is full or turned off (${messageOf(error)}). Download your files, or delete an old project.`,
        );
      },
      copied: (identity) => {
        const project = { ...this.project, ...identity };
        this.state.change(project);
        markPlace(project);
        this.notices.show(
          "workspace",
          `Another tab changed this project too. Both versions are kept: this one is now “${project.name}”.`,
        );
      },
    });
  }
}
