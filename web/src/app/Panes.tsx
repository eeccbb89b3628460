// Where the panes lie. All of them stay in the page in every view, so none loses its place or its content.

import { useComputed } from "@preact/signals";
import { useCallback, useLayoutEffect, useState } from "preact/hooks";
import { EditorPane } from "../editor/EditorPane.tsx";
import { readStored, writeStored } from "../lib/storage.ts";
import { FetchDialog } from "../projects/files/FetchDialog.tsx";
import { FilesPane } from "../projects/files/FilesPane.tsx";
import { FileTabs } from "../projects/files/FileTabs.tsx";
import { isPreviewed, Preview } from "../projects/files/Preview.tsx";
import { isScript } from "../projects/paths.ts";
import type { WorkspaceState } from "../projects/state.ts";
import { ConsolePane } from "../run/ConsolePane.tsx";
import { Icon, type IconName } from "../ui/Icon.tsx";
import { IconButton } from "../ui/IconButton.tsx";
import { Splitter } from "../ui/Splitter.tsx";
import { CanvasPane } from "./CanvasPane.tsx";
import type { ShellProps, View } from "./playground.ts";

const ROOM_FOR_FILES_PIXELS = 1640;

export function Panes({ playground }: ShellProps) {
  const { workspace, transfers, runs, stage, dialogs, features, view } = playground;
  const { state } = workspace;
  const [wantsFiles, setWantsFiles] = useState(() => readStored<boolean>("sessionStorage", "files-shown"));
  const showsFiles = wantsFiles ?? needsFiles(state);
  const [wantsStage, setWantsStage] = useState(false);
  const hasPrinted = useComputed(() => runs.state.console.value.blocks.length > 0);
  const { showsDocument } = playground;
  const file = state.activeFile;
  const previewed = file && isPreviewed(file) ? file : undefined;

  const leaveFiles = useCallback(() => {
    if (view.value === "files") view.value = "code";
  }, [view]);

  // What a line at the prompt draws has no cell to lie under. A quiet line is ours, such as a widget's callback.
  useLayoutEffect(
    () =>
      runs.subscribe((event) => {
        if (event.type !== "stage" || event.key || !playground.showsDocument) return;
        const [work] = runs.state.work.peek();
        if (work?.kind === "prompt" && !work.quiet) setWantsStage(true);
      }),
    [],
  );

  function toggleFiles(): void {
    writeStored("sessionStorage", "files-shown", !showsFiles);
    setWantsFiles(!showsFiles);
  }

  const showFetch = () => dialogs.show(<FetchDialog {...{ transfers, dialogs }} />);
  const views = features.flatMap(({ fileView }) => fileView ?? []);
  const height = showsDocument ? "document-size" : "editor-size";
  const inPlaceOfStage = features.find((each) => each.stage?.value)?.stage?.value;
  const showsStage = !showsDocument || wantsStage || Boolean(inPlaceOfStage) || view.value === "output";
  return (
    <main class="panes" data-files={showsFiles} data-document={showsDocument} data-stage={showsStage}>
      <FilesPane workspace={workspace} transfers={transfers} onFetch={showFetch} onChosen={leaveFiles} />
      <Splitter name="files-size" label="Width of the file list" />
      <div class="work">
        <div class="code-column" data-printed={hasPrinted.value}>
          <section class="pane file-pane" aria-label="Editor">
            <FileTabs
              state={state}
              failedPath={runs.state.failure.value?.file}
              showsFiles={showsFiles}
              toggleFiles={toggleFiles}
            >
              {file && features.map((each) => each.fileButton?.(file))}
              {showsDocument && (
                <IconButton
                  class="desktop-only"
                  icon="chart"
                  label="Show the stage beside the notebook"
                  aria-pressed={wantsStage}
                  onClick={() => setWantsStage(!wantsStage)}
                />
              )}
            </FileTabs>
            <div class="file-body" hidden={Boolean(previewed)}>
              <EditorPane
                workspace={workspace}
                failure={runs.state.failure}
                notices={runs.state.notices}
                runCell={(cell) => runs.runCell(cell)}
                views={views}
              />
            </div>
            {previewed && <Preview key={previewed.path} file={previewed} />}
          </section>
          <Splitter key={height} name={height} label="Height of the editor" isStacked />
          <div class="console-place">
            <ConsolePane runs={runs} workspace={state} />
          </div>
        </div>
        <Splitter name="column-size" label="Width of the editor" />
        <div class="stage-place">
          {inPlaceOfStage ?? (showsStage && <CanvasPane stage={stage} state={runs.state} />)}
        </div>
      </div>
    </main>
  );
}

/** Until the user chooses, the list is shown where there is room, or where the tabs do not tell everything. */
function needsFiles(state: WorkspaceState): boolean {
  const project = state.project.value;
  const { openPaths } = state.tabs.value;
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
export function ViewSwitch({ playground: { view } }: ShellProps) {
  return (
    <nav class="segmented view-switch" aria-label="View">
      {VIEWS.map(([name, label, icon]) => (
        <button
          key={name}
          type="button"
          aria-pressed={view.value === name}
          onClick={() => (view.value = name)}
        >
          <Icon name={icon} />
          {label}
        </button>
      ))}
    </nav>
  );
}
