// The open project's name, and what can be done with the project as a whole.

import { useState } from "preact/hooks";
import { MAX_NAME_CHARS, type ProjectSummary } from "../projects/project.ts";
import { Icon } from "../ui/Icon.tsx";
import { Menu, type MenuItem } from "../ui/Menu.tsx";
import { NameField } from "../ui/NameField.tsx";
import { switchTheme } from "../ui/theme.ts";
import type { Playground } from "./playground.ts";
import type { ViewProps } from "./view.ts";

export function ProjectMenu({ state: { project, projects }, playground }: ViewProps) {
  const [isRenaming, setRenaming] = useState(false);
  const { workspace, transfers } = playground;
  if (!project) return <span class="faint">Opening…</span>;
  if (isRenaming) {
    return (
      <NameField
        label="Name of the project"
        value={project.name}
        maxLength={MAX_NAME_CHARS}
        take={(name) => workspace.rename(name)}
        close={() => setRenaming(false)}
      />
    );
  }

  const stored = projects.find(({ id }) => id === project.id);
  const original = project.example ? null : project.origin;
  const openOriginal = () => original && playground.open({ example: original });
  const items = (): (MenuItem | false)[] => [
    { label: "Rename", icon: "pencil", act: () => setRenaming(true) },
    { label: "Make a copy", icon: "copy", act: () => playground.perform(() => workspace.openCopy()) },
    {
      label: "Export as a zip",
      icon: "download",
      act: () => playground.perform(() => transfers.exportZip()),
    },
    original !== null && { label: "Open the original", icon: "undo", act: openOriginal },
    { label: "Experiments", icon: "people", act: () => playground.showDialog({ name: "experiments" }) },
    stored !== undefined && {
      label: "Delete",
      icon: "trash",
      class: "danger",
      act: () => askToDelete(playground, stored),
    },
    {
      label: "Share",
      icon: "link",
      class: "phone-only",
      act: () => playground.showDialog({ name: "share" }),
    },
    { label: "Jobs", icon: "clock", class: "phone-only", act: () => playground.showDialog({ name: "jobs" }) },
    playground.classroom.me?.role === "owner" && {
      label: "Class",
      icon: "people",
      class: "phone-only",
      act: () => playground.classroom.show({ name: "owner", view: "lessons" }),
    },
    { label: "Light or dark", icon: "moon", class: "phone-only", act: switchTheme },
    { label: "Help", icon: "help", class: "phone-only", act: () => playground.showDialog({ name: "help" }) },
  ];

  return (
    <>
      <Menu label="This project" class="button project-name" items={items}>
        <span class="clipped" data-testid="project-name">
          {project.name}
        </span>
        <Icon name="chevron" />
      </Menu>
      {original && (
        <button
          type="button"
          class="button quiet desktop-only"
          title="Open the example as it was. Your copy is kept."
          onClick={openOriginal}
        >
          <Icon name="undo" />
          <span class="spacious-only">Original</span>
        </button>
      )}
    </>
  );
}

export function askToDelete(playground: Playground, { id, name }: ProjectSummary): void {
  if (confirm(`Delete “${name}” for good?`)) playground.deleteProject(id);
}
