// The server's examples, the user's projects, and the ways to start another.

import { useState } from "preact/hooks";
import type { ExampleSummary } from "../api/client.ts";
import { serverUrl } from "../api/urls.ts";
import { chooseFiles } from "../ui/chooseFiles.ts";
import { Icon, type IconName } from "../ui/Icon.tsx";
import { IconButton } from "../ui/IconButton.tsx";
import { Modal } from "../ui/Modal.tsx";
import { askToDelete } from "./ProjectMenu.tsx";
import type { ViewProps } from "./view.ts";

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
/** With more projects than this, they can be searched. */
const FEW_PROJECTS = 6;

export function Gallery({ state, playground }: ViewProps) {
  const close = () => playground.showDialog(null);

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
          <Projects state={state} playground={playground} />
        </div>
        <section class="stack">
          <h3>Examples</h3>
          {state.examples.length === 0 && <p class="faint">The server's examples could not be loaded.</p>}
          <div class="cards">
            {state.examples.map((example) => (
              <a
                key={example.name}
                class="card"
                href={serverUrl(`examples/${encodeURIComponent(example.name)}`)}
                aria-current={example.name === state.project?.example}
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

function Starts({ playground }: Pick<ViewProps, "playground">) {
  function open(files?: File[]): void {
    playground.showDialog(null);
    if (files) playground.openFiles(files);
    else playground.openBlank();
  }

  const starts: [string, IconName, () => void][] = [
    ["New project", "plus", () => open()],
    ["Train on your data", "table", () => playground.showDialog({ name: "table" })],
    ["Open files or a zip", "file", () => chooseFiles(open)],
    ["Open a folder", "folder", () => chooseFiles(open, { webkitdirectory: true })],
    ["Fetch an address", "link", () => playground.showDialog({ name: "fetch" })],
  ];
  return (
    <section class="stack">
      <h3>Start</h3>
      <div class="starts">
        {starts.map(([label, icon, act]) => (
          <button key={label} type="button" onClick={act}>
            <Icon name={icon} />
            {label}
          </button>
        ))}
      </div>
    </section>
  );
}

function Projects({ state: { projects, project }, playground }: ViewProps) {
  const [sought, setSought] = useState("");
  const found = projects.filter(({ name }) => name.toLowerCase().includes(sought.toLowerCase()));

  function open(id: string): void {
    playground.showDialog(null);
    playground.open({ project: id });
  }

  return (
    <section class="stack">
      <h3>Your projects</h3>
      {projects.length === 0 && (
        <p class="faint">Edit an example, and your copy is kept here, in this browser.</p>
      )}
      {(projects.length > FEW_PROJECTS || sought) && (
        <input
          type="search"
          aria-label="Find a project"
          placeholder="Find a project"
          onInput={(event) => setSought(event.currentTarget.value)}
        />
      )}
      <ul class="projects">
        {found.map((saved) => (
          <li key={saved.id} data-active={saved.id === project?.id}>
            <button type="button" aria-current={saved.id === project?.id} onClick={() => open(saved.id)}>
              <strong class="clipped">{saved.name}</strong>
              <small>{TIME.format(saved.savedAt)}</small>
            </button>
            <IconButton
              icon="trash"
              label={`Delete ${saved.name}`}
              onClick={() => askToDelete(playground, saved)}
            />
          </li>
        ))}
      </ul>
    </section>
  );
}
