// The menu of the server's examples and the user's own projects.

import { useRef } from "preact/hooks";
import type { ProjectSummary } from "../projects/project.ts";
import { Icon } from "./Icon.tsx";
import type { ViewProps } from "./view.ts";

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function Picker({ state, playground }: ViewProps) {
  const menu = useRef<HTMLDivElement>(null);
  const { project } = state;

  const closing = (act: () => void) => () => {
    menu.current?.hidePopover();
    act();
  };

  function followLink(event: MouseEvent, example: string): void {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    closing(() => playground.open({ example }))();
  }

  function rename(): void {
    const name = prompt("Name this project", project?.name)?.trim();
    if (name) playground.workspace.rename(name);
  }

  function remove({ id, name }: ProjectSummary): void {
    if (confirm(`Delete “${name}” for good?`)) playground.deleteProject(id);
  }

  return (
    <>
      <button type="button" class="button picker" popovertarget="projects" title="Examples and your projects">
        <span class="clipped">{project?.name ?? "Opening…"}</span>
        <Icon name="chevron" />
      </button>
      <div id="projects" class="menu" popover="auto" ref={menu}>
        {state.examples.length > 0 && <h2>Examples</h2>}
        {state.examples.map(({ name, title, description }) => (
          <a
            key={name}
            class="menu-item"
            href={`/examples/${encodeURIComponent(name)}`}
            aria-current={name === project?.example}
            onClick={(event) => followLink(event, name)}
          >
            <strong>{title.replace(/\.$/, "")}</strong>
            <small>{description}</small>
          </a>
        ))}
        <h2>Your projects</h2>
        {state.projects.length === 0 && <p class="menu-hint">Edit an example and your copy is kept here.</p>}
        {state.projects.map((saved) => (
          <div key={saved.id} class="menu-row">
            <button
              type="button"
              class="menu-item"
              aria-current={saved.id === project?.id}
              onClick={closing(() => playground.open({ project: saved.id }))}
            >
              <strong class="clipped">{saved.name}</strong>
              <small>{TIME.format(saved.savedAt)}</small>
            </button>
            <button
              type="button"
              class="icon-button"
              aria-label={`Delete ${saved.name}`}
              onClick={() => remove(saved)}
            >
              <Icon name="close" />
            </button>
          </div>
        ))}
        <div class="menu-actions">
          <button type="button" class="button" onClick={closing(() => playground.openBlank())}>
            <Icon name="plus" />
            New project
          </button>
          {project && (
            <>
              <button type="button" class="button quiet" onClick={closing(rename)}>
                Rename
              </button>
              <button
                type="button"
                class="button quiet"
                onClick={closing(() => playground.perform(() => playground.transfers.exportZip()))}
              >
                Download
              </button>
            </>
          )}
        </div>
      </div>
    </>
  );
}
