import { useLayoutEffect, useRef } from "preact/hooks";
import type { Playground } from "../../app/playground.ts";
import type { ViewProps } from "../../app/view.ts";
import type { ProjectFile } from "../../protocol/sandbox.ts";
import { Icon } from "../../ui/Icon.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import { fromFile } from "../incoming.ts";
import { isTable, nameOf } from "../paths.ts";
import { fileAt } from "../project.ts";

interface Props extends ViewProps {
  showsFiles: boolean;
  toggleFiles(): void;
}

export function FileTabs({ state, playground, showsFiles, toggleFiles }: Props) {
  const { project, openPaths, activePath, failure } = state;
  const { store } = playground;
  const row = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const tab = row.current?.querySelector<HTMLElement>('[data-active="true"]');
    if (tab)
      row.current?.scrollTo({ left: tab.offsetLeft + tab.offsetWidth / 2 - row.current.offsetWidth / 2 });
  }, [activePath]);

  const table = isTable(activePath) && fileAt(project, activePath);
  const isNameShared = (path: string) =>
    openPaths.some((other) => other !== path && nameOf(other) === nameOf(path));

  return (
    <div class="pane-head tab-row">
      <button
        type="button"
        class="button quiet small desktop-only"
        aria-expanded={showsFiles}
        onClick={toggleFiles}
      >
        <Icon name="sidebar" />
        Files
      </button>
      <nav class="tabs" aria-label="Open tabs" ref={row}>
        {openPaths.map((path) => (
          <div key={path} class="tab" data-active={path === activePath} data-failed={path === failure?.file}>
            <button
              type="button"
              title={path}
              aria-current={path === activePath}
              onClick={() => store.dispatch({ type: "fileChosen", path })}
            >
              {isNameShared(path) ? path : nameOf(path)}
            </button>
            {openPaths.length > 1 && (
              <IconButton
                icon="close"
                label={`Close ${path}`}
                onClick={() => store.dispatch({ type: "tabClosed", path })}
              />
            )}
          </div>
        ))}
      </nav>
      {table && (
        <button type="button" class="button small" onClick={() => trainOn(playground, table)}>
          <Icon name="chart" />
          Train on this
        </button>
      )}
    </div>
  );
}

function trainOn(playground: Playground, { path, content }: ProjectFile): void {
  playground.showDialog({ name: "table", file: fromFile(new File([content], nameOf(path))) });
}
