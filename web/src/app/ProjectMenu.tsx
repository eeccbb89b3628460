// The open project's name, and what can be done with the project as a whole.

import { useState } from "preact/hooks";
import { BORROWED, MAX_NAME_CHARS } from "../projects/project.ts";
import { Button } from "../ui/Button.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Menu, type MenuItem } from "../ui/Menu.tsx";
import { NameField } from "../ui/NameField.tsx";
import { switchTheme } from "../ui/theme.ts";
import { Help } from "./Help.tsx";
import type { ShellProps } from "./playground.ts";

export function ProjectMenu({ playground }: ShellProps) {
  const [isRenaming, setRenaming] = useState(false);
  const { workspace, dialogs, features } = playground;
  const project = workspace.state.project.value;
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

  const isKept = workspace.state.save.value !== "unedited";
  const original = project.example || project.origin === BORROWED ? null : project.origin;
  const openOriginal = () => original && playground.open({ example: original });
  const phoneItems = (): (MenuItem | false)[] => [
    // Those whose buttons are nearest to Run come first.
    ...features.toReversed().map((each) => each.phoneItem?.() ?? false),
    { label: "Light or dark", icon: "moon", act: switchTheme },
    { label: "Help", icon: "help", act: () => dialogs.show(<Help onClose={dialogs.close} />) },
  ];
  const items = (): (MenuItem | false)[] => [
    { label: "Rename", icon: "pencil", act: () => setRenaming(true) },
    { label: "Make a copy", icon: "copy", act: () => workspace.tasks.perform(() => workspace.openCopy()) },
    { label: "Export as a zip", icon: "download", act: () => playground.exportZip() },
    original !== null && { label: "Open the original", icon: "undo", act: openOriginal },
    ...features.map(({ menuItem }) => menuItem ?? false),
    isKept && {
      label: "Delete",
      icon: "trash",
      class: "danger",
      act: () => playground.askToDelete(project),
    },
    ...phoneItems().map((item) => item && { ...item, class: "phone-only" }),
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
        <Button
          class="quiet desktop-only"
          icon="undo"
          title="Open the example as it was. Your copy is kept."
          onClick={openOriginal}
        >
          <span class="spacious-only">Original</span>
        </Button>
      )}
    </>
  );
}
