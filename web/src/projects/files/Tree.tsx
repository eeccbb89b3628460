// The file tree. It is one stop for Tab, and the arrow keys move within it.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Icon, type IconName } from "../../ui/Icon.tsx";
import { Menu, type MenuItem, moveFocus } from "../../ui/Menu.tsx";
import { NameField } from "../../ui/NameField.tsx";
import { downloadFile } from "../download.ts";
import { folderOf, isPicture, isScript, isTable, joined, nameOf } from "../paths.ts";
import { fileAt, type Project } from "../project.ts";
import type { Workspace } from "../workspace.ts";
import { folderAt } from "./DropTarget.tsx";
import { type Row, rowsOf } from "./rows.ts";

const DRAGGED_PATH = "application/x-torchyard-path";
/** A folder with more than this starts closed. */
const FEW_FILES = 12;

/** A name being typed: for a new file or folder inside `path`, or in place of `path`. */
export interface Naming {
  kind: "file" | "folder" | "move";
  path: string;
}

interface Props {
  /** Only its paths are sure to be current. */
  project: Project;
  activePath: string;
  workspace: Workspace;
  naming: Naming | null;
  setNaming(naming: Naming | null): void;
  onChosen(): void;
}

export function Tree({ project, activePath, workspace, naming, setNaming, onChosen }: Props) {
  const list = useRef<HTMLUListElement>(null);
  const [opened, setOpened] = useState(new Map<string, boolean>());
  const [focused, setFocused] = useState("");
  const rows = rowsOf(project, (folder, size) => opened.get(folder) ?? size <= FEW_FILES);
  const stop = [focused, activePath].find((path) => rows.some((row) => row.path === path)) ?? rows[0]?.path;

  // Renaming and deleting take the focused element away, and the keyboard must not lose its place.
  const wantsFocus = useRef(false);
  useLayoutEffect(() => {
    if (naming || !wantsFocus.current) return;
    if (document.activeElement !== document.body) wantsFocus.current = false;
    else list.current?.querySelector<HTMLElement>('.row-name[tabindex="0"]')?.focus();
  });

  const setOpen = (folder: string, isOpen: boolean) => setOpened(new Map(opened).set(folder, isOpen));

  function remove(path: string): void {
    workspace.tasks.perform(() => {
      workspace.remove(path);
      wantsFocus.current = true;
      setFocused(rows[rows.findIndex((row) => row.path === path) - 1]?.path ?? "");
    });
  }

  function download(path: string): void {
    workspace.drafts.flush();
    const file = fileAt(workspace.project, path);
    if (file) downloadFile(file).catch((error) => workspace.tasks.report(error));
  }

  function choose({ path, isFile, isOpen }: Row): void {
    if (isFile) {
      workspace.state.showFile(path);
      onChosen();
    } else setOpen(path, !isOpen);
  }

  function itemsFor({ path, isFile }: Row): (MenuItem | false)[] {
    const canBeEntry = isFile && isScript(path) && path !== project.entry;
    return [
      !isFile && { label: "New file here", icon: "plus", act: () => setNaming({ kind: "file", path }) },
      !isFile && { label: "New folder here", icon: "folder", act: () => setNaming({ kind: "folder", path }) },
      canBeEntry && { label: "Make this the entry file", icon: "play", act: () => workspace.setEntry(path) },
      { label: "Rename or move", icon: "pencil", act: () => setNaming({ kind: "move", path }) },
      isFile && { label: "Download", icon: "download", act: () => download(path) },
      { label: "Delete", icon: "trash", class: "danger", act: () => remove(path) },
    ];
  }

  function onRowKey({ key, repeat }: KeyboardEvent, { path, isFile }: Row): void {
    if (key === "F2") setNaming({ kind: "move", path });
    if (key === "Delete" && !repeat) remove(path);
    if (!isFile && (key === "ArrowLeft" || key === "ArrowRight")) setOpen(path, key === "ArrowRight");
  }

  function onDrop(event: DragEvent): void {
    const path = event.dataTransfer?.getData(DRAGGED_PATH);
    if (path)
      workspace.tasks.perform(() => workspace.move(path, joined(folderAt(event) ?? "", nameOf(path))));
  }

  function nameField({ kind, path }: Naming) {
    const value = kind === "move" ? path : joined(path, "");
    const start = value.length - nameOf(value).length;
    function take(name: string): void {
      if (kind === "file") workspace.addFile(name);
      else if (kind === "folder") workspace.addFolder(name.replace(/\/$/, ""));
      else workspace.move(path, name);
      setFocused(name);
    }
    function close(): void {
      wantsFocus.current = true;
      setNaming(null);
    }
    return (
      <li key={`/${kind}/${path}`} class="row">
        <NameField
          label={kind === "move" ? `New path of ${path}` : `Name of the new ${kind}`}
          value={value}
          placeholder={kind === "file" ? "model.py" : "data"}
          selection={[start, start + nameOf(value).replace(/(.)\.[^.]*$/, "$1").length]}
          take={take}
          close={close}
        />
      </li>
    );
  }

  function rowItem(row: Row) {
    const { path, isFile, depth, isOpen } = row;
    const tabIndex = path === stop ? 0 : -1;
    return (
      <li
        key={path}
        class="row"
        data-folder={isFile ? folderOf(path) : path}
        data-active={path === activePath}
      >
        <button
          type="button"
          class="row-name"
          style={{ "--depth": depth }}
          title={path}
          tabIndex={tabIndex}
          aria-label={path}
          aria-expanded={isOpen}
          aria-current={path === activePath}
          draggable
          onDragStart={(event) => event.dataTransfer?.setData(DRAGGED_PATH, path)}
          onClick={() => choose(row)}
          onFocus={() => setFocused(path)}
          onKeyDown={(event) => onRowKey(event, row)}
        >
          <Icon name={path === project.entry ? "play" : iconOf(row)} />
          <span class="clipped">{nameOf(path)}</span>
        </button>
        <Menu
          label={`Actions for ${path}`}
          class="icon-button"
          tabIndex={tabIndex}
          items={() => itemsFor(row)}
        >
          <Icon name="more" />
        </Menu>
      </li>
    );
  }

  return (
    <ul
      class="tree"
      ref={list}
      onKeyDown={(event) => moveFocus(event, ".row-name")}
      onDragOver={(event) => event.dataTransfer?.types.includes(DRAGGED_PATH) && event.preventDefault()}
      onDrop={onDrop}
    >
      {naming && naming.kind !== "move" && nameField(naming)}
      {rows.map((row) =>
        naming?.kind === "move" && naming.path === row.path ? nameField(naming) : rowItem(row),
      )}
    </ul>
  );
}

function iconOf({ path, isFile }: Row): IconName {
  if (!isFile) return "chevron";
  if (isScript(path)) return "code";
  if (isTable(path)) return "table";
  return isPicture(path) ? "picture" : "file";
}
