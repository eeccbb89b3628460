import { useLayoutEffect, useState } from "preact/hooks";
import { ClassroomScreens, LessonBar } from "../features/classroom/ClassroomViews.tsx";
import { ExperimentStrip } from "../features/federated/ExperimentStrip.tsx";
import { DropTarget } from "../projects/files/DropTarget.tsx";
import { Dialogs } from "./Dialogs.tsx";
import { Notices } from "./Notices.tsx";
import { Panes, type View, ViewSwitch } from "./Panes.tsx";
import type { Playground } from "./playground.ts";
import { StatusBar } from "./StatusBar.tsx";
import { listenForShortcuts } from "./shortcuts.ts";
import { Toasts } from "./Toasts.tsx";
import { Toolbar } from "./Toolbar.tsx";

export function App({ playground }: { playground: Playground }) {
  const [state, setState] = useState(playground.store.state);
  const [view, setView] = useState<View>("all");
  useLayoutEffect(() => playground.store.subscribe(setState), [playground]);
  useLayoutEffect(() => listenForShortcuts(playground), [playground]);

  // An error or a question must not go unseen behind a view that hides the editor or the console.
  const { reveal, prompting } = state;
  useLayoutEffect(() => {
    if (reveal || prompting) setView("all");
  }, [reveal, prompting]);

  const props = { state, playground };
  return (
    <div class="app" data-view={view}>
      <Toolbar {...props} view={view} setView={setView} />
      <LessonBar {...props} />
      <ExperimentStrip
        permits={playground.permits}
        onDetails={(id) => playground.showDialog({ name: "experiments", id })}
      />
      <Notices {...props} />
      <Panes {...props} view={view} setView={setView} />
      <ViewSwitch view={view} setView={setView} />
      <StatusBar {...props} />
      <Toasts {...props} />
      <DropTarget {...props} />
      <Dialogs {...props} />
      <ClassroomScreens {...props} />
    </div>
  );
}
