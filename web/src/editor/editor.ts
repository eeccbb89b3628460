// One CodeMirror view that follows the workspace. Each file keeps its own undo history and cursor.

import { EditorState, type StateEffect } from "@codemirror/state";
import { EditorView, highlightActiveLine, highlightActiveLineGutter, lineNumbers } from "@codemirror/view";
import { fileAt, sizeOf } from "../projects/project.ts";
import type { SourceLine, WorkspaceState } from "../projects/state.ts";
import type { Cell, Failure, FileContent, Notice, ProjectFile } from "../protocol/sandbox.ts";
import { scriptCells } from "./cells.ts";
import { setMark } from "./failure.ts";
import { labelled, noCompletion, pythonFeatures, revealLine, textFeatures } from "./features.ts";
import { type Form, formOf, inForm, withoutForm } from "./form.ts";
import { addNotice, removeNotice } from "./notices.ts";
import { isFromOutside, takeText } from "./outside.ts";
import { theme } from "./theme.ts";

const NOTHING: ProjectFile = { path: "", content: new Uint8Array() };

export interface Actions {
  edit(path: string, content: string): void;
  run(cell: Cell): void;
}

interface Shown {
  path: string;
  /** The file's content, as the editor last read or wrote it. */
  content: FileContent;
  form: Form;
  failure: Failure | null;
  notices: readonly Notice[];
}

interface Parked extends Shown {
  state: EditorState;
  scroll: StateEffect<unknown>;
}

export class Editor {
  private readonly view: EditorView;
  private readonly parked = new Map<string, Parked>();
  private shown: Shown | undefined;
  private opened = 0;
  private revealed: SourceLine | null = null;

  constructor(
    parent: HTMLElement,
    private readonly actions: Actions,
  ) {
    this.view = new EditorView({ parent, extensions: [labelled("Editor"), EditorView.editable.of(false)] });
  }

  /** A file that `isElsewhere` is shown by some other view. */
  follow(
    state: WorkspaceState,
    failure: Failure | null,
    notices: readonly Notice[],
    isElsewhere: boolean,
  ): void {
    const [project, opened, reveal] = [state.project.value, state.opened.value, state.reveal.value];
    const found = state.activeFile;
    if (!found) return;
    const file = isElsewhere ? NOTHING : found;
    if (opened !== this.opened) {
      this.opened = opened;
      this.shown = undefined;
      this.parked.clear();
    }
    const shown = file.path === this.shown?.path ? this.shown : this.switchTo(file);
    for (const path of this.parked.keys()) if (!fileAt(project, path)) this.parked.delete(path);
    if (file.content !== shown.content) this.reload(shown, file, !state.received.has(file));
    if (failure !== shown.failure) this.mark(shown, failure);
    if (notices !== shown.notices) this.markNotices(shown, notices);
    if (reveal !== this.revealed && reveal?.path === file.path) revealLine(this.view, reveal.line);
    this.revealed = reveal;
  }

  destroy(): void {
    this.view.destroy();
  }

  private switchTo(file: ProjectFile): Shown {
    const { view, shown } = this;
    if (shown) this.parked.set(shown.path, { ...shown, state: view.state, scroll: view.scrollSnapshot() });
    const parked = this.parked.get(file.path);
    this.shown = parked ?? { ...file, form: formOf(textOf(file)), failure: null, notices: [] };
    view.setState(parked?.state ?? this.createState(file));
    view.dispatch({ effects: parked?.scroll ?? EditorView.scrollIntoView(0, { y: "end" }) });
    return this.shown;
  }

  /** Takes a change from outside. A script's can be undone, and one that was made in another place cannot. */
  private reload(shown: Shown, file: ProjectFile, canBeUndone: boolean): void {
    const wasText = typeof shown.content === "string";
    Object.assign(shown, { content: file.content, form: formOf(textOf(file)) });
    if (!wasText || typeof file.content !== "string") {
      this.view.setState(this.createState(file));
      return;
    }
    takeText(this.view, withoutForm(file.content), canBeUndone);
  }

  private createState(file: ProjectFile): EditorState {
    const { path, content } = file;
    const label = labelled(`Contents of ${path}`);
    if (typeof content !== "string") {
      const doc = `${sizeOf(file).toLocaleString()} bytes that cannot be edited as text. Scripts can read this file.`;
      const extensions = [theme, label, noCompletion, EditorView.editable.of(false)];
      return EditorState.create({ doc, extensions });
    }
    const doc = withoutForm(content);
    const run = (source: string, line: number) => this.actions.run({ path, source, line, cell: null });
    return EditorState.create({
      doc,
      extensions: [
        lineNumbers(),
        highlightActiveLine(),
        highlightActiveLineGutter(),
        textFeatures,
        label,
        path.endsWith(".py") ? [pythonFeatures(doc), scriptCells(run)] : noCompletion,
        EditorView.updateListener.of(({ docChanged, state, transactions }) => {
          if (docChanged && !isFromOutside(transactions)) this.save(state);
        }),
      ],
    });
  }

  private save({ doc }: EditorState): void {
    if (!this.shown) return;
    const content = inForm(doc.toString(), this.shown.form);
    this.shown.content = content;
    this.actions.edit(this.shown.path, content);
  }

  private mark(shown: Shown, failure: Failure | null): void {
    shown.failure = failure;
    const { file, line, cell, message = "" } = failure ?? {};
    this.view.dispatch({
      effects: setMark.of(file === shown.path && line && !cell ? { line, message } : null),
    });
  }

  /** Only the new ones are added, since an edit may have moved or removed the others' marks. */
  private markNotices(shown: Shown, notices: readonly Notice[]): void {
    const before = shown.notices;
    shown.notices = notices;
    const added = notices.filter((each) => each.file === shown.path && !each.count && !before.includes(each));
    const removed = before.filter((each) => !notices.includes(each)).map((each) => removeNotice.of(each));
    this.view.dispatch({ effects: [...removed, ...added.map((each) => addNotice.of(each))] });
  }
}

function textOf({ content }: ProjectFile): string {
  return typeof content === "string" ? content : "";
}
