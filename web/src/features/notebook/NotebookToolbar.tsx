import { useComputed } from "@preact/signals";
import { Button } from "../../ui/Button.tsx";
import { Icon, type IconName } from "../../ui/Icon.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import { Menu } from "../../ui/Menu.tsx";
import { Select } from "../../ui/Select.tsx";
import { CommandButton, itemsOf, TYPE_NAMES } from "./CellTools.tsx";
import { COMMANDS, type Command, setType } from "./editing/commands.ts";
import type { NotebookEditor } from "./editing/editor.ts";
import type { CellType } from "./model/cell.ts";

const TYPES = Object.entries(TYPE_NAMES) as [CellType, string][];

export function NotebookToolbar({ editor }: { editor: NotebookEditor }) {
  const { document, panel, search } = editor;
  const type = useComputed(() => editor.active.value?.type.value).value;

  const button = ({ icon, label, act }: Command, text = label, kind = "") => (
    <Button
      class={`quiet small ${kind}`}
      icon={icon}
      aria-label={label}
      title={label}
      onClick={() => editor.perform(act)}
    >
      <span class="wide-only">{text}</span>
    </Button>
  );
  const toggle = (name: NonNullable<typeof panel.value>, icon: IconName, label: string) => (
    <IconButton
      icon={icon}
      label={label}
      aria-pressed={panel.value === name}
      onClick={() => (panel.value = panel.value === name ? null : name)}
    />
  );
  const items = () =>
    itemsOf(editor, [
      COMMANDS.runAll,
      COMMANDS.runAbove,
      COMMANDS.runBelow,
      COMMANDS.restart,
      COMMANDS.restartAndRunAll,
      COMMANDS.clearAll,
      document.canUndo.value && COMMANDS.undo,
      document.canRedo.value && COMMANDS.redo,
      COMMANDS.closeSections,
      COMMANDS.openSections,
      { ...COMMANDS.allLineNumbers, label: `${editor.hasLineNumbers.value ? "Hide" : "Show"} line numbers` },
    ]);

  return (
    <div class="notebook-toolbar">
      {button(COMMANDS.addCode, "Code")}
      {button(COMMANDS.addText, "Text")}
      <Select
        aria-label="Type of the cell"
        value={type ?? "code"}
        options={TYPES}
        onChange={(chosen) => editor.perform(() => setType(editor, chosen))}
      />
      <CommandButton
        editor={editor}
        command={COMMANDS.undo}
        class="desktop-only"
        disabled={!document.canUndo.value}
      />
      <span class="notebook-rule" />
      <CommandButton editor={editor} command={COMMANDS.runAndGoOn} />
      {button(COMMANDS.runAll, undefined, "desktop-only")}
      {button(COMMANDS.restart, undefined, "desktop-only")}
      {button(COMMANDS.clearAll, undefined, "desktop-only")}
      <Menu label="More for this notebook" class="icon-button" items={items}>
        <Icon name="more" />
      </Menu>
      <span class="spacer" />
      <IconButton
        icon="search"
        label={COMMANDS.find.label}
        aria-pressed={search.opened.value !== null}
        onClick={() => (search.opened.value = search.opened.value ? null : {})}
      />
      {toggle("outline", "outline", "Outline")}
      {toggle("variables", "variable", "Variables")}
    </div>
  );
}
