import { useLayoutEffect, useState } from "preact/hooks";
import type { Playground } from "../playground.ts";
import { CanvasPane } from "./CanvasPane.tsx";
import { ConsolePane } from "./ConsolePane.tsx";
import { EditorPane } from "./EditorPane.tsx";
import { Notices } from "./Notices.tsx";
import { StatusBar } from "./StatusBar.tsx";
import { Toolbar } from "./Toolbar.tsx";

export function App({ playground }: { playground: Playground }) {
  const [state, setState] = useState(playground.store.state);
  useLayoutEffect(() => playground.store.subscribe(setState), [playground]);
  useLayoutEffect(() => listenForShortcuts(playground), [playground]);

  const props = { state, playground };
  return (
    <div class="app">
      <Toolbar {...props} />
      <Notices {...props} />
      <main class="panes">
        <EditorPane {...props} />
        <CanvasPane {...props} />
        <ConsolePane {...props} />
      </main>
      <StatusBar {...props} />
    </div>
  );
}

function listenForShortcuts(playground: Playground): () => void {
  function onKey(event: KeyboardEvent): void {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    event.stopPropagation(); // the editor would insert a line
    if (event.repeat) return;
    if (event.shiftKey) playground.stop();
    else playground.run();
  }
  addEventListener("keydown", onKey, true);
  return () => removeEventListener("keydown", onKey, true);
}
