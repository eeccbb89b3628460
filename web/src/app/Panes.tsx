// Where the panes lie. All of them stay in the page in every view, so none loses its place or its content.

import { useCallback, useState } from "preact/hooks";
import { EditorPane } from "../editor/EditorPane.tsx";
import { ReplayOr } from "../features/share/visit.ts";
import { readStored, writeStored } from "../lib/storage.ts";
import { FilesPane } from "../projects/files/FilesPane.tsx";
import { FileTabs } from "../projects/files/FileTabs.tsx";
import { isPreviewed, Preview } from "../projects/files/Preview.tsx";
import { isScript } from "../projects/paths.ts";
import { fileAt } from "../projects/project.ts";
import { ConsolePane } from "../run/ConsolePane.tsx";
import { Icon, type IconName } from "../ui/Icon.tsx";
import { Splitter } from "../ui/Splitter.tsx";
import { CanvasPane } from "./CanvasPane.tsx";
import type { State } from "./state.ts";
import type { ViewProps } from "./view.ts";

const ROOM_FOR_FILES_PIXELS = 1640;

/** A desktop has "all" and "output". */
export type View = "all" | "files" | "code" | "output";

export interface ViewChoice {
  view: View;
  setView(view: View): void;
}

export function Panes({ state, playground, view, setView }: ViewProps & ViewChoice) {
  const [wantsFiles, setWantsFiles] = useState(() => readStored<boolean>("sessionStorage", "files-shown"));
  const showsFiles = wantsFiles ?? needsFiles(state);
  const file = fileAt(state.project, state.activePath);
  const previewed = file && isPreviewed(file) ? file : undefined;

  const leaveFiles = useCallback(() => view === "files" && setView("code"), [view, setView]);

  function toggleFiles(): void {
    writeStored("sessionStorage", "files-shown", !showsFiles);
    setWantsFiles(!showsFiles);
  }

  const props = { state, playground };
  return (
    <main class="panes" data-files={showsFiles}>
      <FilesPane {...props} onChosen={leaveFiles} />
      <Splitter name="files-size" label="Width of the file list" />
      <div class="work">
        <div class="code-column">
          <section class="pane file-pane" aria-label="Editor">
            <FileTabs {...props} showsFiles={showsFiles} toggleFiles={toggleFiles} />
            <div class="file-body" hidden={Boolean(previewed)}>
              <EditorPane {...props} />
            </div>
            {previewed && <Preview file={previewed} />}
          </section>
          <Splitter name="editor-size" label="Height of the editor" isStacked />
          <div class="console-place">
            <ConsolePane {...props} />
          </div>
        </div>
        <Splitter name="column-size" label="Width of the editor" />
        <div class="stage-place">
          <ReplayOr visit={playground.visit}>
            <CanvasPane {...props} />
          </ReplayOr>
        </div>
      </div>
    </main>
  );
}

/** Until the user chooses, the list is shown where there is room, or where the tabs do not tell everything. */
function needsFiles({ project, openPaths }: State): boolean {
  if (innerWidth >= ROOM_FOR_FILES_PIXELS) return true;
  if (!project || project.example) return false;
  const hasMore = project.files.some(({ path }) => !isScript(path) || !openPaths.includes(path));
  return hasMore || project.folders.length > 0 || project.args.length > 0;
}

const VIEWS: [View, string, IconName][] = [
  ["all", "All", "rows"],
  ["output", "Output", "chart"],
  ["code", "Code", "code"],
  ["files", "Files", "folder"],
];

/** On a phone, gives the screen to one thing at a time. */
export function ViewSwitch({ view, setView }: ViewChoice) {
  return (
    <nav class="segmented view-switch" aria-label="View">
      {VIEWS.map(([name, label, icon]) => (
        <button key={name} type="button" aria-pressed={view === name} onClick={() => setView(name)}>
          <Icon name={icon} />
          {label}
        </button>
      ))}
    </nav>
  );
}
