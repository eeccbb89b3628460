import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Editor } from "../editor/editor.ts";
import { messageOf } from "../util.ts";
import { Icon } from "./Icon.tsx";
import type { ViewProps } from "./view.ts";

export function EditorPane({ state, playground }: ViewProps) {
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!holder.current) return;
    const editor = new Editor(holder.current, (path, content) => playground.workspace.edit(path, content));
    editor.follow(playground.store.state);
    // Not through rendering: no keystroke may land in a document after its project has been left.
    return playground.store.subscribe((next) => editor.follow(next));
  }, [playground]);

  return (
    <section class="pane editor-pane" aria-label="Editor">
      <FileTabs state={state} playground={playground} />
      <div class="editor" ref={holder} />
    </section>
  );
}

function FileTabs({ state: { project, activePath, failure }, playground }: ViewProps) {
  const [isNaming, setNaming] = useState(false);

  function remove(path: string): void {
    if (confirm(`Delete ${path} from this project?`)) playground.workspace.removeFile(path);
  }

  return (
    <nav class="pane-head tabs" aria-label="Files">
      {project?.files.map(({ path }) => (
        <div key={path} class="tab" data-active={path === activePath} data-failed={path === failure?.file}>
          <button
            type="button"
            aria-current={path === activePath}
            onClick={() => playground.store.dispatch({ type: "fileChosen", path })}
          >
            {path}
          </button>
          {path === activePath && path !== project.entry && (
            <button
              type="button"
              class="icon-button"
              aria-label={`Delete ${path}`}
              onClick={() => remove(path)}
            >
              <Icon name="close" />
            </button>
          )}
        </div>
      ))}
      {isNaming ? (
        <NewFile add={(path) => playground.workspace.addFile(path)} close={() => setNaming(false)} />
      ) : (
        <button
          type="button"
          class="icon-button"
          aria-label="New file"
          title="New file"
          disabled={!project}
          onClick={() => setNaming(true)}
        >
          <Icon name="plus" />
        </button>
      )}
    </nav>
  );
}

function NewFile({ add, close }: { add(path: string): void; close(): void }) {
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => field.current?.focus(), []);

  function onKey(event: KeyboardEvent): void {
    const input = event.target as HTMLInputElement;
    input.setCustomValidity("");
    if (event.key === "Escape") close();
    if (event.key !== "Enter") return;
    try {
      add(input.value.trim());
      close();
    } catch (error) {
      input.setCustomValidity(messageOf(error));
      input.reportValidity();
    }
  }

  return (
    <input
      ref={field}
      aria-label="Name of the new file"
      placeholder="model.py"
      autocapitalize="off"
      spellcheck={false}
      onKeyDown={onKey}
      onBlur={close}
    />
  );
}
