// The open project: how one is opened, edited and kept. Opening never overwrites anything, since each
// edited example and each set of opened files is a project of its own.

import { computed } from "@preact/signals";
import { getExample } from "../api/client.ts";
import type { Session } from "../api/session.ts";
import { serverUrl } from "../api/urls.ts";
import { messageOf } from "../lib/errors.ts";
import { MAX_FILES } from "../protocol/limits.ts";
import type { ProjectFile } from "../protocol/sandbox.ts";
import type { Notices } from "../ui/notices.ts";
import { Drafts } from "./drafts.ts";
import { checked, withFiles, withMove, withNewFile, withNewFolder, without } from "./edits.ts";
import { type Kept, Library } from "./library.ts";
import { isWithin } from "./paths.ts";
import { pictureHosts } from "./pictureHosts.ts";
import { markPlace, type Place } from "./place.ts";
import {
  blankProject,
  contentFrom,
  fileAt,
  MAX_NAME_CHARS,
  newProject,
  type Project,
  projectFromExample,
} from "./project.ts";
import { BrowserSaver, type Saver } from "./saver.ts";
import { WorkspaceState } from "./state.ts";
import { isSameFile, merge } from "./sync/merge.ts";
import { clashNews } from "./sync/news.ts";
import { isProblem } from "./sync/remote.ts";
import { SyncedSaver } from "./sync/saver.ts";
import type { Move } from "./tabs.ts";
import { TaskQueue } from "./tasks.ts";
import { type Loss, withRestored } from "./undo.ts";

const MAX_UNDOS = 10;

/** Methods that change the tree throw if they cannot, unless they say otherwise. */
export class Workspace {
  readonly state = new WorkspaceState();
  readonly drafts = new Drafts();
  readonly tasks: TaskQueue;
  readonly library: Library;
  /** The server's refusal, while it has no room for the open project's saves. */
  readonly full = computed(() => {
    const open = this.state.project.value?.id;
    const failure = this.library.synced.value?.unsaved.value.find(({ id }) => id === open)?.failure;
    return isProblem(failure, "store-full") ? failure : undefined;
  });
  /** There is none until the open project is kept somewhere. */
  private saver: Saver | undefined;
  private losses: Loss[] = [];
  /** The open project came by a link, and is unedited. */
  private isBorrowed = false;

  /** `onLeave` is called just before another project replaces the open one. */
  constructor(
    session: Session,
    private readonly notices: Notices,
    private readonly onLeave: () => void,
  ) {
    this.tasks = new TaskQueue(notices);
    this.library = new Library(session, notices);
    addEventListener("visibilitychange", () => this.drafts.flush());
    addEventListener("pagehide", () => {
      this.drafts.flush();
      this.saver?.leaveUnsaved();
    });
    addEventListener("beforeunload", (event) => {
      this.drafts.flush();
      if (this.state.save.value === "failed" || this.saver?.isAtRisk) event.preventDefault();
    });
  }

  get project(): Project {
    const project = this.state.project.value;
    if (!project) throw new Error("No project is open yet.");
    return project;
  }

  /** Whether the open project is kept on the server, or will be from its first change. */
  get isOnServer(): boolean {
    return this.saver ? this.saver instanceof SyncedSaver : this.library.synced.value !== undefined;
  }

  async open(place: Place): Promise<void> {
    if ("example" in place) return this.show(projectFromExample(await getExample(place.example)));
    if (!(await this.openKept(place.project))) throw new Error("That project is no longer there.");
  }

  /** Opens the newest version of one of the user's projects, and says whether there is one with that id. */
  async openKept(id: string): Promise<boolean> {
    await this.settle();
    const kept = await this.library.load(id);
    if (kept) await this.show(kept.project, kept);
    return kept !== undefined;
  }

  /** Opens a project that is not stored yet, and stores it. */
  async openNew(project: Project): Promise<void> {
    await this.show(checked(project));
    this.change(project);
  }

  /** Opens a link's project, under the link's address. As with an example, only an edited copy is stored. */
  async openBorrowed(project: Project, address = location.href): Promise<void> {
    await this.show(project);
    this.isBorrowed = true;
    history.replaceState(null, "", address);
    document.title = `${project.name} · Torchyard`;
  }

  openBlank(): Promise<void> {
    return this.show(blankProject());
  }

  openCopy(): Promise<void> {
    this.drafts.flush();
    const { id: _, name, ...fields } = this.project;
    return this.openNew(newProject({ ...fields, name: `${name} (copy)`, example: null }));
  }

  /** The open project, once its latest change has been written. */
  async saved(): Promise<Project> {
    await this.settle();
    return this.project;
  }

  /** Resolves when the server has the latest change, if that is where the project is kept. Throws if a try fails. */
  async stored(): Promise<void> {
    this.drafts.flush();
    await (this.saver instanceof SyncedSaver ? this.saver.store() : this.saver?.settle());
  }

  /** Goes back to something from the history. The present state is saved first, and so stays in the history. */
  async restore(restored: (present: Project) => Project, label: string): Promise<void> {
    const opened = this.state.opened.value;
    await this.stored();
    if (opened !== this.state.opened.value) return;
    this.change(checked(restored(this.project)), undefined, label);
    await this.stored();
  }

  /** Moves projects from this browser to the server. The open one stays open, and its run goes on. */
  async moveToServer(ids: readonly string[]): Promise<void> {
    for (const id of ids) {
      await this.settle();
      const before = this.state.project.value;
      await this.library.move(id);
      const kept = id === before?.id ? await this.library.load(id) : undefined;
      if (!kept || this.state.project.value !== before) continue;
      void this.saver?.close();
      this.saver = this.saverOf(kept.project, kept);
      this.state.change(kept.project);
      this.markPlace(kept.project);
    }
  }

  edit(path: string, content: string): void {
    const files = this.project.files.map((file) => (file.path === path ? { path, content } : file));
    this.change({ ...this.project, files });
  }

  /** Takes a file that was made from the version `seen`. What has happened to that since is merged in. */
  editSince(seen: ProjectFile, edited: ProjectFile): void {
    const { project } = this;
    const having = (file: ProjectFile) => ({
      ...project,
      files: fileAt(project, file.path)
        ? project.files.map((each) => (each.path === file.path ? file : each))
        : [...project.files, file],
    });
    if (isSameFile(seen, edited)) return;
    const { project: merged, clashes } = merge(having(seen), having(edited), project);
    this.change(merged);
    if (clashes.length > 0) this.notices.show("merged", clashNews(merged, clashes));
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
    this.drafts.flush();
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
    this.drafts.flush();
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

  /** Takes what the script wrote and deleted. The worker has checked it against the project as the run knows it.
   * Never throws: the user hears of a file that their own changes have since left no place for. */
  receiveFiles(written: readonly ProjectFile[], removed: readonly string[] = []): void {
    const before = this.project;
    pictureHosts.noteWritten(written);
    const gone = new Set(removed);
    gone.delete(before.entry);
    const kept = before.files.filter(({ path }) => !gone.has(path));
    let project = kept.length < before.files.length ? { ...before, files: kept } : before;
    const files = written.slice(0, MAX_FILES).map(({ path, content }) => ({
      path,
      content: content instanceof Uint8Array ? contentFrom(content) : content,
    }));
    // The page hears of no empty folder that a script removes.
    const folders = project.folders.filter((folder) => !files.some(({ path }) => isWithin(folder, path)));
    try {
      if (files.length > 0) project = withFiles({ ...project, folders }, files);
    } catch {
      project = files.reduce((partial, file) => this.withOutput(partial, file), project);
    }
    if (project !== before) this.change(project);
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
      await this.settle();
    }
    await this.library.delete(id);
    if (!isOpen) return this.saver?.settle(); // there may be room now for what could not be saved
    await this.saver?.close();
    this.saver = undefined;
    await this.openBlank();
  }

  private async settle(): Promise<void> {
    this.drafts.flush();
    await this.saver?.settle();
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

  private async show(project: Project, kept?: Kept): Promise<void> {
    await this.settle();
    if (this.saver?.hasUnsaved && !confirm("Your changes could not be saved. Leave them behind?")) {
      throw new Error("Nothing was opened, so your unsaved changes are still here.");
    }
    this.onLeave();
    if (this.drafts.areAny.peek()) await this.settle(); // what the run put out meanwhile, and as it ended
    this.leaveLink();
    void this.saver?.close();
    this.saver = kept && this.saverOf(project, kept);
    this.losses = [];
    this.notices.dismiss("storage", "output", "fetched");
    pictureHosts.open(project.id);
    this.state.open(project, kept ? "saved" : "unedited");
    // An untouched blank project is not stored, so there is nothing to come back to.
    if (project.example || kept) this.markPlace(project);
    else history.replaceState(null, "", serverUrl(""));
  }

  private change(changed: Project, move?: Move, label?: string): void {
    const isCopy = changed.example || this.isBorrowed;
    const project = isCopy ? { ...changed, example: null, name: `${changed.name} (my copy)` } : changed;
    this.leaveLink();
    this.state.change(project, move);
    if (this.state.save.value !== "failed") this.state.save.value = "saving";
    this.saver ??= this.saverOf(project, undefined);
    this.markPlace(project);
    this.saver.save(project, label);
  }

  private markPlace(project: Project): void {
    markPlace(project, this.saver instanceof SyncedSaver ? this.saver.synced.person : undefined);
  }

  private leaveLink(): void {
    if (this.isBorrowed) history.replaceState(null, "", serverUrl(""));
    this.isBorrowed = false;
  }

  private saverOf(project: Project, kept: Kept | undefined): Saver {
    const synced = this.library.synced.value;
    if (!synced || kept?.inBrowser) return this.browserSaver(kept);
    return new SyncedSaver(synced, project, kept?.project, {
      saved: () => (this.state.save.value = "saved"),
      received: (merged) => this.state.receive(merged),
      deleted: () =>
        this.tasks.enqueue(async () => {
          if (this.project.id !== project.id || this.state.save.value !== "saved") return;
          const { name } = this.project;
          await this.openBlank();
          this.notices.show("workspace", `“${name}” has been deleted in another place.`);
        }),
    });
  }

  private browserSaver(kept: Kept | undefined): Saver {
    return new BrowserSaver(kept?.inBrowser, {
      saved: () => {
        this.state.save.value = "saved";
        this.notices.dismiss("storage");
        void this.library.list();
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
        this.markPlace(project);
        this.notices.show(
          "workspace",
          `Another tab changed this project too. Both versions are kept: this one is now “${project.name}”.`,
        );
      },
    });
  }
}
