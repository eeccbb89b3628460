// The active cell's buttons and menu, and the pieces that the notebook's toolbar shares with them.

import { signal } from "@preact/signals";
import { Icon } from "../../ui/Icon.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import { Menu, type MenuItem } from "../../ui/Menu.tsx";
import { COMMANDS, type Command, mayRaise, toggleFold } from "./editing/commands.ts";
import type { NotebookEditor } from "./editing/editor.ts";
import { type FoldName, isFolded, lookOf } from "./editing/looks.ts";

export const TYPE_NAMES = { code: "Code", markdown: "Markdown", raw: "Raw" } as const;

export function itemsOf(editor: NotebookEditor, commands: (Command | false)[]): (MenuItem | false)[] {
  return commands.map((command) => command && { ...command, act: () => editor.perform(command.act) });
}

interface ButtonProps {
  editor: NotebookEditor;
  command: Command;
  class?: string;
  disabled?: boolean;
}

export function CommandButton({ editor, command: { icon, label, act }, ...button }: ButtonProps) {
  return <IconButton icon={icon} label={label} onClick={() => editor.perform(act)} {...button} />;
}

const EDIT: Command = {
  label: "Edit the text",
  icon: "pencil",
  act: (editor) => editor.goTo(editor.active.value, { focus: "text" }),
};
const RENDER: Command = {
  label: "Render the text",
  icon: "check",
  act: (editor) => editor.run(editor.chosen),
};

const narrow = matchMedia("(width <= 820px)");
/** On a phone the buttons would cover the text above their cell, so they float in a corner. */
export const isNarrow = signal(narrow.matches);
narrow.onchange = ({ matches }) => (isNarrow.value = matches);

export function CellTools({ editor }: { editor: NotebookEditor }) {
  const cell = editor.active.value;
  if (!cell) return null;
  const isRendered = cell.type.value === "markdown" && !lookOf(cell).isEditing.value;
  const type = cell.type.value;
  const fold = (name: FoldName, whenOn: string, whenOff: string): Command => ({
    label: isFolded(cell, name) ? whenOn : whenOff,
    icon: "eye",
    act: () => toggleFold(editor, name),
  });

  const items = () => {
    const hasOutputs = cell.outputs.value.length > 0;
    return itemsOf(editor, [
      COMMANDS.addAbove,
      COMMANDS.cut,
      COMMANDS.copy,
      COMMANDS.paste,
      !isRendered && COMMANDS.split,
      editor.selected.value.length > 1 ? { ...COMMANDS.merge, label: "Merge these cells" } : COMMANDS.merge,
      type === "markdown" && COMMANDS.attach,
      fold("source", "Show the cell's text", "Hide the cell's text"),
      hasOutputs && fold("height", "Show the whole output", "Scroll long output"),
      hasOutputs && COMMANDS.clear,
      type === "code" &&
        (mayRaise(cell) ? { ...COMMANDS.mayRaise, label: "Let its error end Run all" } : COMMANDS.mayRaise),
    ]);
  };

  return (
    <div class="cell-tools">
      {type === "markdown" && <CommandButton editor={editor} command={isRendered ? EDIT : RENDER} />}
      <CommandButton editor={editor} command={COMMANDS.moveUp} />
      <CommandButton editor={editor} command={COMMANDS.moveDown} />
      <CommandButton editor={editor} command={COMMANDS.remove} />
      <Menu label="More for this cell" class="icon-button" items={items}>
        <Icon name="more" />
      </Menu>
    </div>
  );
}
