// The project's files, with the ways to bring more in, and what Run starts.

import { useMemo, useState } from "preact/hooks";
import { messageOf } from "../../lib/errors.ts";
import { chooseFiles } from "../../ui/chooseFiles.ts";
import { InputField, SelectField } from "../../ui/fields.tsx";
import { Icon } from "../../ui/Icon.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import { Menu, type MenuItem } from "../../ui/Menu.tsx";
import { joinArguments, MAX_ARGUMENTS_CHARS, splitArguments } from "../arguments.ts";
import { fromInput } from "../incoming.ts";
import { isScript } from "../paths.ts";
import type { Project } from "../project.ts";
import type { Transfers } from "../transfers.ts";
import type { Workspace } from "../workspace.ts";
import { type Naming, Tree } from "./Tree.tsx";

interface Props {
  workspace: Workspace;
  transfers: Transfers;
  onFetch(): void;
  onChosen(): void;
}

export function FilesPane({ workspace, transfers, onFetch, onChosen }: Props) {
  const { state, tasks } = workspace;
  const [project, opened] = [state.project.value, state.opened.value];
  const { activePath } = state.tabs.value;
  const [naming, setNaming] = useState<Naming | null>(null);

  const add = (files: File[]) => tasks.perform(() => transfers.add(fromInput(files), ""));
  const items = (): MenuItem[] => [
    { label: "New folder", icon: "folder", act: () => setNaming({ kind: "folder", path: "" }) },
    { label: "Add files or a zip", icon: "upload", act: () => chooseFiles(add) },
    { label: "Add a folder", icon: "upload", act: () => chooseFiles(add, { webkitdirectory: true }) },
    { label: "Fetch an address", icon: "link", act: onFetch },
    {
      label: "Export as a zip",
      icon: "download",
      act: () => tasks.perform(() => transfers.exportZip()),
    },
  ];

  // A tree can have a thousand rows, so a keystroke must not draw it again.
  const outline = useMemo(
    () => project && JSON.stringify([project.entry, project.folders, project.files.map(({ path }) => path)]),
    [project],
  );
  const tree = useMemo(
    () =>
      project && <Tree key={opened} {...{ project, activePath, workspace, naming, setNaming, onChosen }} />,
    [outline, activePath, naming, opened, onChosen],
  );

  return (
    <section class="pane files-pane" aria-label="Files" data-folder="">
      <div class="pane-head">
        <h2 class="spacer">Project</h2>
        <IconButton icon="plus" label="New file" onClick={() => setNaming({ kind: "file", path: "" })} />
        <Menu label="Add or export files" class="icon-button" items={items}>
          <Icon name="more" />
        </Menu>
      </div>
      {tree}
      {project && <RunSettings key={opened} project={project} workspace={workspace} />}
    </section>
  );
}

function RunSettings({
  project: { files, entry, args },
  workspace,
}: {
  project: Project;
  workspace: Workspace;
}) {
  const [line, setLine] = useState(() => joinArguments(args));
  const [fault, setFault] = useState("");

  function type(text: string): void {
    setLine(text);
    try {
      workspace.setArguments(splitArguments(text));
      setFault("");
    } catch (error) {
      setFault(`${messageOf(error)} Until then, Run passes ${joinArguments(args) || "nothing"}`);
    }
  }

  return (
    <div class="run-settings">
      <SelectField
        label="Entry file"
        value={entry}
        options={files.map(({ path }) => path).filter((path) => isScript(path) || path === entry)}
        onChange={(path) => workspace.setEntry(path)}
      />
      <InputField
        label="Arguments"
        value={line}
        placeholder="like --epochs 5"
        maxLength={MAX_ARGUMENTS_CHARS}
        autocapitalize="off"
        spellcheck={false}
        aria-invalid={Boolean(fault)}
        onInput={(event) => type(event.currentTarget.value)}
      />
      <p class="fault" aria-live="polite">
        {fault}
      </p>
    </div>
  );
}
