import { effect, type ReadonlySignal, useComputed, useSignal } from "@preact/signals";
import type { ComponentType } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Workspace } from "../projects/workspace.ts";
import type { Cell, Failure, Notice, ProjectFile } from "../protocol/sandbox.ts";
import { Editor } from "./editor.ts";
import "./editor.css";

export interface FileViewProps {
  file: ProjectFile;
  showAsText(): void;
}

/** Takes the editor's place for a kind of file, until the user asks for its text. */
export interface FileView {
  isFor(path: string): boolean;
  /** It shows its own output and has its own key to run, so the stage and the console make way for it. */
  isDocument: boolean;
  View: ComponentType<FileViewProps>;
}

interface Props {
  workspace: Workspace;
  failure: ReadonlySignal<Failure | null>;
  notices: ReadonlySignal<readonly Notice[]>;
  runCell(cell: Cell): void;
  views: readonly FileView[];
}

export function EditorPane({ workspace, failure, notices, runCell, views }: Props) {
  const { state } = workspace;
  const holder = useRef<HTMLDivElement>(null);
  const key = useComputed(() => `${state.opened.value} ${state.tabs.value.activePath}`);
  const shownAsText = useSignal("");
  const view = useComputed(() =>
    shownAsText.value === key.value
      ? undefined
      : views.find(({ isFor }) => isFor(state.tabs.value.activePath)),
  );

  useLayoutEffect(() => {
    if (!holder.current) return;
    const editor = new Editor(holder.current, {
      edit: (path, content) => workspace.edit(path, content),
      run: runCell,
    });
    // Not through rendering: no keystroke may land in a document after its project has been left.
    const unsubscribe = effect(() =>
      editor.follow(state, failure.value, notices.value, view.value !== undefined),
    );
    return () => {
      unsubscribe();
      editor.destroy();
    };
  }, []);

  const [file, shown, View] = [state.activeFile, key.value, view.value?.View];
  return (
    <div class="editor-pane-body">
      {file && View && <View key={shown} file={file} showAsText={() => (shownAsText.value = shown)} />}
      <div class="editor" ref={holder} hidden={View !== undefined} />
    </div>
  );
}
