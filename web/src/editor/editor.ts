// One CodeMirror view that follows the page's state. Each file keeps its own undo history and cursor.

import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { python } from "@codemirror/lang-python";
import { bracketMatching, indentOnInput, indentUnit } from "@codemirror/language";
import { searchKeymap } from "@codemirror/search";
import { EditorState, type StateEffect } from "@codemirror/state";
import {
  drawSelection,
  EditorView,
  highlightActiveLine,
  highlightActiveLineGutter,
  highlightSpecialChars,
  keymap,
  lineNumbers,
} from "@codemirror/view";
import type { Failure, ProjectFile } from "../protocol.ts";
import type { State } from "../state/state.ts";
import { failureMark, setMark } from "./failure.ts";
import { theme } from "./theme.ts";

const features = [
  lineNumbers(),
  highlightActiveLine(),
  highlightActiveLineGutter(),
  highlightSpecialChars(),
  drawSelection(),
  history(),
  indentOnInput(),
  bracketMatching(),
  closeBrackets(),
  keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...searchKeymap, ...historyKeymap, indentWithTab]),
  failureMark,
  theme,
];

interface Parked {
  state: EditorState;
  scroll: StateEffect<unknown>;
  failure: Failure | null;
}

export class Editor {
  private readonly view: EditorView;
  private readonly parked = new Map<string, Parked>();
  private path: string | undefined;
  private opened = 0;
  private failure: Failure | null = null;
  private revealed: State["reveal"] = null;

  constructor(
    parent: HTMLElement,
    private readonly onEdit: (path: string, content: string) => void,
  ) {
    this.view = new EditorView({ parent, extensions: EditorView.editable.of(false) });
  }

  follow({ project, opened, activePath, failure, reveal }: State): void {
    const file = project?.files.find(({ path }) => path === activePath);
    if (!project || !file) return;
    if (opened !== this.opened) {
      this.opened = opened;
      this.path = undefined;
      this.parked.clear();
    }
    if (file.path !== this.path) this.switchTo(file);
    for (const path of this.parked.keys()) {
      if (!project.files.some((kept) => kept.path === path)) this.parked.delete(path);
    }
    if (failure !== this.failure) this.mark(failure);
    if (reveal !== this.revealed) this.reveal(reveal);
  }

  private switchTo(file: ProjectFile): void {
    const { view, failure } = this;
    if (this.path) this.parked.set(this.path, { state: view.state, scroll: view.scrollSnapshot(), failure });
    const parked = this.parked.get(file.path);
    this.path = file.path;
    this.failure = parked?.failure ?? null;
    view.setState(parked?.state ?? this.createState(file));
    view.dispatch({ effects: parked?.scroll ?? EditorView.scrollIntoView(0, { y: "end" }) });
  }

  private createState({ path, content }: ProjectFile): EditorState {
    const label = EditorView.contentAttributes.of({ "aria-label": `Contents of ${path}` });
    if (typeof content !== "string") {
      const doc = `${content.length.toLocaleString()} bytes that are not UTF-8 text. Scripts can read this file.`;
      return EditorState.create({ doc, extensions: [theme, label, EditorView.editable.of(false)] });
    }
    return EditorState.create({
      doc: content,
      extensions: [
        features,
        label,
        path.endsWith(".py") ? python() : [],
        indentUnit.of(/^\t/m.test(content) ? "\t" : "    "),
        EditorView.updateListener.of(({ docChanged, state }) => {
          if (docChanged) this.onEdit(path, state.doc.toString());
        }),
      ],
    });
  }

  private mark(failure: Failure | null): void {
    this.failure = failure;
    const here = failure?.line && failure.file === this.path;
    const mark = here ? { line: failure.line ?? 1, message: failure.message } : null;
    this.view.dispatch({ effects: setMark.of(mark) });
  }

  private reveal(place: State["reveal"]): void {
    this.revealed = place;
    if (!place) return;
    const { doc } = this.view.state;
    const { from } = doc.line(Math.min(place.line, doc.lines));
    this.view.dispatch({ effects: EditorView.scrollIntoView(from, { y: "nearest", yMargin: 80 }) });
  }
}
