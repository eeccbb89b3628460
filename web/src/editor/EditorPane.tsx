import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ViewProps } from "../app/view.ts";
import type { Notebook } from "../features/notebook/Notebook.tsx";
import { fileAt } from "../projects/project.ts";
import { Editor } from "./editor.ts";
import { isNotebook } from "./form.ts";
import "./editor.css";

export function EditorPane({ state, playground }: ViewProps) {
  const holder = useRef<HTMLDivElement>(null);
  const current = useRef<Editor>(undefined);
  useLayoutEffect(() => {
    if (!holder.current) return;
    const editor = new Editor(holder.current, {
      edit: (path, content) => playground.workspace.edit(path, content),
      run: (cell) => playground.runs.runCell(cell),
    });
    current.current = editor;
    // Not through rendering: no keystroke may land in a document after its project has been left.
    const unsubscribe = playground.store.subscribe((next) => editor.follow(next));
    return () => {
      unsubscribe();
      editor.destroy();
    };
  }, [playground]);

  const file = fileAt(state.project, state.activePath);
  const key = `${state.opened} ${state.activePath}`;
  const [shownAsText, showAsText] = useState("");
  useLayoutEffect(() => {
    if (current.current) current.current.textNotebook = shownAsText;
    current.current?.follow(playground.store.state);
  }, [playground, shownAsText]);

  const wantsCells = file !== undefined && isNotebook(file.path) && shownAsText !== key;
  const [loaded, setLoaded] = useState<{ Notebook: typeof Notebook }>();
  useEffect(() => {
    if (wantsCells) import("../features/notebook/Notebook.tsx").then(setLoaded, () => showAsText(key));
  }, [wantsCells, key]);

  return (
    <div class="editor-pane-body">
      <div class="editor" ref={holder} hidden={wantsCells} />
      {wantsCells && loaded && (
        <loaded.Notebook
          key={key}
          file={file}
          state={state}
          playground={playground}
          showAsText={() => showAsText(key)}
        />
      )}
    </div>
  );
}
