// The server's examples, the user's projects, and the ways to start another.

import { useLayoutEffect, useState } from "preact/hooks";
import type { ExampleSummary } from "../api/client.ts";
import { serverUrl } from "../api/urls.ts";
import { FetchDialog } from "../projects/files/FetchDialog.tsx";
import type { ProjectSummary } from "../projects/project.ts";
import { Button } from "../ui/Button.tsx";
import { chooseFiles } from "../ui/chooseFiles.ts";
import { Icon } from "../ui/Icon.tsx";
import { IconButton } from "../ui/IconButton.tsx";
import type { MenuItem } from "../ui/Menu.tsx";
import { Modal } from "../ui/Modal.tsx";
import { MoveDialog } from "./MoveDialog.tsx";
import type { ShellProps } from "./playground.ts";

const TIME = { dateStyle: "medium", timeStyle: "short" } as const;
/** With more projects than this, they can be searched. */
const FEW_PROJECTS = 6;

export function Gallery({ playground }: ShellProps) {
  const { close } = playground.dialogs;
  const examples = playground.examples.value;

  useLayoutEffect(() => {
    function openPasted({ clipboardData }: ClipboardEvent): void {
      const open = playground.transfers.openerOf(clipboardData?.getData("text/plain") ?? "");
      if (!open) return;
      close();
      playground.workspace.tasks.open(open);
    }
    document.addEventListener("paste", openPasted);
    return () => document.removeEventListener("paste", openPasted);
  }, []);

  function followLink(event: MouseEvent, example: string): void {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    close();
    playground.open({ example });
  }

  return (
    <Modal title="Gallery" class="gallery" onClose={close}>
      <div class="modal-body">
        <div class="gallery-side">
          <Starts playground={playground} />
          <Projects playground={playground} />
        </div>
        <section class="stack">
          <h3>Examples</h3>
          {examples.length === 0 && <p class="faint">The server's examples could not be loaded.</p>}
          <div class="cards">
            {examples.map((example) => (
              <a
                key={example.name}
                class="card"
                href={serverUrl(`examples/${encodeURIComponent(example.name)}`)}
                aria-current={example.name === playground.workspace.state.project.value?.example}
                onClick={(event) => followLink(event, example.name)}
              >
                <CardFace {...example} />
              </a>
            ))}
          </div>
        </section>
      </div>
    </Modal>
  );
}

function CardFace({ title, description, thumbnail }: ExampleSummary) {
  return (
    <>
      <span class="thumbnail">{thumbnail ? <img src={thumbnail} alt="" /> : <Icon name="chart" />}</span>
      <strong>{title.replace(/\.$/, "")}</strong>
      <small>{description}</small>
    </>
  );
}

function Starts({ playground }: ShellProps) {
  const { workspace, transfers, dialogs, features } = playground;

  function open(files?: File[]): void {
    dialogs.close();
    if (files) playground.openFiles(files);
    else workspace.tasks.open(() => workspace.openBlank());
  }

  const starts: MenuItem[] = [
    { label: "New project", icon: "plus", act: () => open() },
    ...features.flatMap(({ starter }) => starter ?? []),
    { label: "Open files or a zip", icon: "file", act: () => chooseFiles(open) },
    { label: "Open a folder", icon: "folder", act: () => chooseFiles(open, { webkitdirectory: true }) },
    {
      label: "Fetch an address",
      icon: "link",
      act: () => dialogs.show(<FetchDialog {...{ transfers, dialogs }} />),
    },
  ];
  return (
    <section class="stack">
      <h3>Start</h3>
      <div class="starts">
        {starts.map(({ label, icon, act }) => (
          <button key={label} type="button" onClick={act}>
            <Icon name={icon} />
            {label}
          </button>
        ))}
      </div>
    </section>
  );
}

function Projects({ playground }: ShellProps) {
  const { workspace, dialogs } = playground;
  const [synced, inBrowser] = [workspace.library.synced.value, workspace.library.inBrowser.value];
  const onServer = synced?.projects.value.filter(({ id }) => !inBrowser.some((each) => each.id === id));
  const count = inBrowser.length + (onServer?.length ?? 0);
  const [sought, setSought] = useState("");
  const found = (projects: readonly ProjectSummary[]) => (
    <ProjectList
      playground={playground}
      projects={projects.filter(({ name }) => name.toLowerCase().includes(sought.toLowerCase()))}
    />
  );

  return (
    <section class="stack">
      <h3>Your projects</h3>
      {(onServer ?? inBrowser).length === 0 && (
        <p class="faint">
          Edit an example, and your copy is kept here, {synced ? "on the server" : "in this browser"}.
        </p>
      )}
      {(count > FEW_PROJECTS || sought) && (
        <input
          type="search"
          aria-label="Find a project"
          placeholder="Find a project"
          onInput={(event) => setSought(event.currentTarget.value)}
        />
      )}
      {found(onServer ?? inBrowser)}
      {synced && inBrowser.length > 0 && (
        <>
          <h3>Only in this browser</h3>
          {found(inBrowser)}
          <Button icon="upload" onClick={() => dialogs.show(<MoveDialog playground={playground} />)}>
            Move to the server
          </Button>
        </>
      )}
    </section>
  );
}

function ProjectList({ playground, projects }: ShellProps & { projects: readonly ProjectSummary[] }) {
  const openId = playground.workspace.state.project.value?.id;

  function open(id: string): void {
    playground.dialogs.close();
    playground.open({ project: id });
  }

  return (
    <ul class="projects">
      {projects.map((saved) => (
        <li key={saved.id} data-active={saved.id === openId}>
          <button type="button" aria-current={saved.id === openId} onClick={() => open(saved.id)}>
            <strong class="clipped">{saved.name}</strong>
            <small>{new Date(saved.savedAt).toLocaleString(undefined, TIME)}</small>
          </button>
          <IconButton
            icon="trash"
            label={`Delete ${saved.name}`}
            onClick={() => playground.askToDelete(saved)}
          />
        </li>
      ))}
    </ul>
  );
}
