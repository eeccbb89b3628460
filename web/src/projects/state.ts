// The open project, and what the page shows of it.

import { batch, signal } from "@preact/signals";
import type { ProjectFile } from "../protocol/sandbox.ts";
import { fileAt, type Project } from "./project.ts";
import { firstTabs, type Move, type Tabs, tabsAfterChange, withoutTab, withTab } from "./tabs.ts";

/** How far the open project's last edit has got in this browser. */
export type SavePhase = "unedited" | "saving" | "saved" | "failed";

/** In a notebook, the line counts within its `cell`. */
export interface SourceLine {
  path: string;
  line: number;
  cell: number | null;
}

export class WorkspaceState {
  readonly project = signal<Project | null>(null);
  /** Counts the projects opened, so that another project can be told from an edit of this one. */
  readonly opened = signal(0);
  readonly save = signal<SavePhase>("unedited");
  readonly tabs = signal<Tabs>({ openPaths: [], activePath: "" });
  /** A place to bring into view. Each request is a new object. */
  readonly reveal = signal<SourceLine | null>(null);
  /** Says what Undo would bring back. */
  readonly undo = signal<string | null>(null);
  /** Versions of files that came from another place, and so are not the editor's to undo. */
  readonly received = new WeakSet<ProjectFile>();

  /** The last rename. Each is a new object, set before `project` changes. */
  move: Move | undefined;

  get activeFile(): ProjectFile | undefined {
    return fileAt(this.project.value, this.tabs.value.activePath);
  }

  open(project: Project, save: SavePhase): void {
    batch(() => {
      this.project.value = project;
      this.opened.value += 1;
      this.save.value = save;
      this.tabs.value = firstTabs(project);
      this.reveal.value = null;
      this.undo.value = null;
    });
  }

  change(project: Project, move?: Move): void {
    this.move = move ?? this.move;
    batch(() => {
      this.project.value = project;
      this.tabs.value = tabsAfterChange(this.tabs.value, project, move);
    });
  }

  receive(project: Project): void {
    const present = new Set(this.project.value?.files);
    for (const file of project.files) if (!present.has(file)) this.received.add(file);
    this.change(project);
  }

  showFile(path: string): void {
    if (fileAt(this.project.value, path)) this.tabs.value = withTab(this.tabs.value, path);
  }

  closeTab(path: string): void {
    this.tabs.value = withoutTab(this.tabs.value, path);
  }

  showLine(place: SourceLine): void {
    if (!fileAt(this.project.value, place.path)) return;
    this.showFile(place.path);
    this.reveal.value = place;
  }
}
