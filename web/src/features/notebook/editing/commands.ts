// All that can be done to the selected cells. Keys, buttons and menus share this table.

import type { NotebookCell } from "../../../notebook/format.ts";
import { chooseFiles } from "../../../ui/chooseFiles.ts";
import type { IconName } from "../../../ui/Icon.tsx";
import type { CellModel, CellType } from "../model/cell.ts";
import { attachPictures } from "../text/pictures.ts";
import { cursorIn, selectedText } from "../text/views.ts";
import type { NotebookEditor } from "./editor.ts";
import { type FoldName, isFolded, lookOf, type Request } from "./looks.ts";
import { isLocked } from "./search.ts";
import { asHeading, levelOf } from "./sections.ts";

export type Act = (editor: NotebookEditor) => void;

export interface Command {
  label: string;
  icon: IconName;
  act: Act;
}

const MAY_RAISE = "raises-exception";
const MAX_SOUGHT_CHARS = 200;

/** Shared by all notebooks. */
let clipboard: NotebookCell[] = [];

const counted = ({ length }: readonly unknown[]) => (length === 1 ? "1 cell" : `${length} cells`);

export function insert(editor: NotebookEditor, index: number, type: CellType, focus: Request["focus"]): void {
  editor.goTo(editor.document.insert(index, type), { focus });
}

/** Selects the cells, or the one at `index` if there are none. */
function choose(editor: NotebookEditor, cells: readonly CellModel[], index = 0): void {
  const all = editor.document.cells.value;
  editor.goTo(cells.at(-1) ?? all[index] ?? all.at(-1), { focus: "cell" }, cells[0]);
}

function remove(editor: NotebookEditor): void {
  const { chosen, span } = editor;
  checkMayChange(chosen, "deletable");
  editor.document.remove(chosen);
  editor.news.value = `Deleted ${counted(chosen)}. Z undoes it.`;
  choose(editor, [], span.start);
}

function checkMayChange(cells: readonly CellModel[], field: "deletable" | "editable"): void {
  if (cells.some((cell) => cell.metadata.value[field] === false))
    throw new Error(`The notebook's author has locked this cell, so it is not ${field}.`);
}

function copy(editor: NotebookEditor): void {
  clipboard = editor.document.copy(editor.chosen);
  editor.news.value = `Copied ${counted(clipboard)}.`;
}

function paste(editor: NotebookEditor, index: number): void {
  if (clipboard.length > 0) choose(editor, editor.document.paste(index, clipboard));
}

/** Past one shown cell, and all that it hides. */
function move(editor: NotebookEditor, by: -1 | 1): void {
  const [rows, selected] = [editor.rows.value, editor.selected.value];
  const edge = selected.at(by < 0 ? 0 : -1);
  const passed = edge && rows[rows.indexOf(edge) + by];
  if (!passed) return;
  const distance = 1 + (editor.shown.value.get(passed)?.length ?? 0);
  editor.document.move(editor.chosen, editor.span.start + by * distance);
  editor.goTo(selected.at(-1), { focus: "cell" }, selected[0]);
}

export function setType(editor: NotebookEditor, type: CellType): void {
  const changed = editor.selected.value.filter((cell) => cell.type.value !== type);
  checkMayChange(changed, "editable");
  editor.document.setType(changed, type);
  for (const cell of changed) lookOf(cell).isEditing.value = true;
}

export function setHeading(editor: NotebookEditor, level: number): void {
  const cells = editor.selected.value;
  checkMayChange(cells, "editable");
  setType(editor, "markdown");
  editor.document.replaceSources(new Map(cells.map((cell) => [cell, asHeading(cell.source.value, level)])));
}

function merge(editor: NotebookEditor, by: -1 | 1): void {
  const { chosen, span } = editor;
  const other = editor.document.cells.value[by < 0 ? span.start - 1 : span.end];
  const cells = chosen.length === 1 && other ? [...chosen, other] : chosen;
  checkMayChange(cells, "editable");
  checkMayChange(cells, "deletable");
  editor.goTo(editor.document.merge(cells));
}

function split(editor: NotebookEditor): void {
  const cell = editor.active.value;
  if (!cell) return;
  checkMayChange([cell], "editable");
  const above = editor.document.split(cell, cursorIn(cell));
  lookOf(above).isEditing.value = true;
  editor.goTo(cell, { focus: "text", cursor: 0 });
}

function replay(editor: NotebookEditor, way: "undo" | "redo"): void {
  const { start } = editor.span;
  choose(editor, editor.document[way]().slice(0, 1), start);
}

export function toggleFold(editor: NotebookEditor, name: FoldName): void {
  const active = editor.active.value;
  const cells = editor.selected.value.filter((cell) => name === "source" || cell.type.value === "code");
  if (active) editor.fold(cells, name, !isFolded(active, name));
}

export function foldSections(editor: NotebookEditor, cells: readonly CellModel[], isOn: boolean): void {
  const headings = cells.filter((cell) => levelOf(cell) < Infinity);
  editor.fold(headings, "section", isOn);
}

function toggleMayRaise({ document, active: { value: cell } }: NotebookEditor): void {
  if (!cell) return;
  const others = cell.tags.value.filter((tag) => tag !== MAY_RAISE);
  document.setMetadata(cell, { tags: mayRaise(cell) ? others : [...others, MAY_RAISE] });
}

export function mayRaise(cell: CellModel): boolean {
  return cell.tags.value.includes(MAY_RAISE);
}

function runAndGoOn(editor: NotebookEditor): void {
  const { end } = editor.span;
  const next = editor.document.cells.value[end];
  editor.run(editor.chosen);
  if (next) editor.goTo(next);
  else insert(editor, end, "code", "text");
}

function find(editor: NotebookEditor): void {
  const { search, active } = editor;
  const text = active.value ? selectedText(active.value) : "";
  search.opened.value = {};
  if (text && text.length <= MAX_SOUGHT_CHARS && !text.includes("\n")) search.ask({ text }, active.value);
}

function restart({ needs, news }: NotebookEditor): void {
  needs.notebooks.restart();
  news.value = needs.runs.state.status.value = "Python was restarted, so its variables are gone";
}

function attach(editor: NotebookEditor): void {
  const cell = editor.active.value;
  if (!cell || isLocked(cell)) return;
  editor.goTo(cell, { focus: "text" });
  chooseFiles((files) => attachPictures(editor, cell, files), { accept: "image/*" });
}

const command = (label: string, icon: IconName, act: Act): Command => ({ label, icon, act });
const cellsOf = (editor: NotebookEditor) => editor.document.cells.value;

export const COMMANDS = {
  runAndGoOn: command("Run the cell and go on", "play", runAndGoOn),
  runAndInsert: command("Run the cell and add one", "play", (editor) => {
    editor.run(editor.chosen);
    insert(editor, editor.span.end, "code", "text");
  }),
  runAll: command("Run all", "forward", (editor) => editor.run(cellsOf(editor))),
  runAbove: command("Run all above", "up", (editor) =>
    editor.run(cellsOf(editor).slice(0, editor.span.start)),
  ),
  runBelow: command("Run this and all below", "down", (editor) =>
    editor.run(cellsOf(editor).slice(editor.span.start)),
  ),
  stop: command("Stop", "stop", ({ needs }) => needs.runs.stop()),
  restart: command("Restart", "restart", restart),
  restartAndRunAll: command("Restart and run all", "restart", (editor) => {
    editor.needs.notebooks.restart();
    editor.run(cellsOf(editor));
  }),
  clearAll: command("Clear outputs", "close", ({ document }) => document.clearOutputs()),
  clear: command("Clear this output", "close", ({ document, chosen }) => document.clearOutputs(chosen)),

  addCode: command("Add code", "plus", (editor) => insert(editor, editor.span.end, "code", "text")),
  addText: command("Add text", "text", (editor) => insert(editor, editor.span.end, "markdown", "text")),
  addAbove: command("Add a cell above", "plus", (editor) =>
    insert(editor, editor.span.start, "code", "cell"),
  ),
  addBelow: command("Add a cell below", "plus", (editor) => insert(editor, editor.span.end, "code", "cell")),
  remove: command("Delete the cell", "trash", remove),
  copy: command("Copy", "copy", copy),
  cut: command("Cut", "cut", (editor) => {
    copy(editor);
    remove(editor);
  }),
  paste: command("Paste below", "paste", (editor) => paste(editor, editor.span.end)),
  pasteAbove: command("Paste above", "paste", (editor) => paste(editor, editor.span.start)),
  moveUp: command("Move the cell up", "up", (editor) => move(editor, -1)),
  moveDown: command("Move the cell down", "down", (editor) => move(editor, 1)),
  merge: command("Merge with the cell below", "rows", (editor) => merge(editor, 1)),
  mergeAbove: command("Merge with the cell above", "rows", (editor) => merge(editor, -1)),
  split: command("Split at the cursor", "rows", split),
  undo: command("Undo a change to the cells", "undo", (editor) => replay(editor, "undo")),
  redo: command("Redo", "restart", (editor) => replay(editor, "redo")),
  attach: command("Attach a picture", "picture", attach),
  mayRaise: command("Let Run all pass its error", "check", toggleMayRaise),

  find: command("Find and replace", "search", find),
  lineNumbers: command("Line numbers", "outline", ({ selected, hasLineNumbers }) => {
    for (const cell of selected.value) {
      const own = lookOf(cell).hasLineNumbers;
      own.value = !(own.value ?? hasLineNumbers.value);
    }
  }),
  allLineNumbers: command("Line numbers", "outline", (editor) => {
    editor.hasLineNumbers.value = !editor.hasLineNumbers.value;
    for (const cell of cellsOf(editor)) lookOf(cell).hasLineNumbers.value = null;
  }),
  closeSections: command("Close all sections", "chevron", (editor) =>
    foldSections(editor, cellsOf(editor), true),
  ),
  openSections: command("Open all sections", "expand", (editor) =>
    foldSections(editor, cellsOf(editor), false),
  ),
};
