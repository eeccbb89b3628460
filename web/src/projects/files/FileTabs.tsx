import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Button } from "../../ui/Button.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import { nameOf } from "../paths.ts";
import type { WorkspaceState } from "../state.ts";

interface Props {
  state: WorkspaceState;
  /** The file in which the last run failed. */
  failedPath: string | null | undefined;
  showsFiles: boolean;
  toggleFiles(): void;
  /** Buttons for the shown file. */
  children: ComponentChildren;
}

export function FileTabs({ state, failedPath, showsFiles, toggleFiles, children }: Props) {
  const { openPaths, activePath } = state.tabs.value;
  const row = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const tab = row.current?.querySelector<HTMLElement>('[data-active="true"]');
    if (tab)
      row.current?.scrollTo({ left: tab.offsetLeft + tab.offsetWidth / 2 - row.current.offsetWidth / 2 });
  }, [activePath]);

  const isNameShared = (path: string) =>
    openPaths.some((other) => other !== path && nameOf(other) === nameOf(path));

  return (
    <div class="pane-head tab-row">
      <Button
        class="quiet small desktop-only"
        icon="sidebar"
        aria-expanded={showsFiles}
        onClick={toggleFiles}
      >
        Files
      </Button>
      <nav class="tabs" aria-label="Open tabs" ref={row}>
        {openPaths.map((path) => (
          <div key={path} class="tab" data-active={path === activePath} data-failed={path === failedPath}>
            <button
              type="button"
              title={path}
              aria-current={path === activePath}
              onClick={() => state.showFile(path)}
            >
              {isNameShared(path) ? path : nameOf(path)}
            </button>
            {openPaths.length > 1 && (
              <IconButton icon="close" label={`Close ${path}`} onClick={() => state.closeTab(path)} />
            )}
          </div>
        ))}
      </nav>
      {children}
    </div>
  );
}
