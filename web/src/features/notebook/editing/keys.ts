// Jupyter's keys. Those that act on a cell's text are in ../text/extensions.ts.

import { type Act, COMMANDS, foldSections, setHeading, setType, toggleFold } from "./commands.ts";
import type { NotebookEditor } from "./editor.ts";

/** The second key of D D, I I or 0 0 must come this soon. */
const CHORD_MS = 1000;
/** These take their own keys. */
const FIELD = "input, textarea, select, audio, video, [contenteditable], [role=menu], .cell-stage";
/** On a button, a link or something that scrolls, these keep their meaning. */
const NATIVE = /^(enter|home|end|arrow\w+)$/;
const REPEATS = /(^|\+)([jk]|arrow\w+)$/;

type Keys = Record<string, Act>;

const go =
  (by: -1 | 1): Act =>
  (editor) =>
    editor.goTo(editor.neighbour(by) ?? editor.active.value);
const extend =
  (by: -1 | 1): Act =>
  (editor) => {
    const next = editor.neighbour(by);
    if (next) editor.extend(next);
  };
const extendToEnd =
  (at: 0 | -1): Act =>
  (editor) => {
    const last = editor.rows.value.at(at);
    if (last) editor.extend(last);
  };

/** Wherever the focus is. */
const ANYWHERE: Keys = {
  "Mod+enter"(editor) {
    editor.run(editor.chosen);
    if (document.activeElement?.closest(".cell-editor")) editor.goTo(editor.active.value);
  },
  "Mod+f": COMMANDS.find.act,
  "Mod+g": ({ search }) => search.step(1),
  "Mod+Shift+g": ({ search }) => search.step(-1),
  f3: ({ search }) => search.step(1),
  "Shift+f3": ({ search }) => search.step(-1),
};

const IN_BOTH_MODES: Keys = {
  "Shift+enter": COMMANDS.runAndGoOn.act,
  "Alt+enter": COMMANDS.runAndInsert.act,
};

const IN_EDIT_MODE: Keys = {
  "Mod+Shift+-": COMMANDS.split.act,
  "Mod+Shift+_": COMMANDS.split.act,
};

const IN_COMMAND_MODE: Keys = {
  enter: (editor) => editor.goTo(editor.active.value, { focus: "text" }),
  escape(editor) {
    editor.search.opened.value = null;
    editor.goTo(editor.active.value);
  },
  arrowup: go(-1),
  k: go(-1),
  arrowdown: go(1),
  j: go(1),
  home: (editor) => editor.goTo(editor.rows.value[0]),
  end: (editor) => editor.goTo(editor.rows.value.at(-1)),
  "Shift+arrowup": extend(-1),
  "Shift+k": extend(-1),
  "Shift+arrowdown": extend(1),
  "Shift+j": extend(1),
  "Shift+home": extendToEnd(0),
  "Shift+end": extendToEnd(-1),
  "Mod+a": (editor) =>
    editor.goTo(editor.rows.value.at(-1), { focus: "cell", show: "nothing" }, editor.rows.value[0]),
  arrowleft: (editor) => foldSections(editor, editor.selected.value, true),
  arrowright: (editor) => foldSections(editor, editor.selected.value, false),
  "Mod+Shift+arrowleft": COMMANDS.closeSections.act,
  "Mod+Shift+arrowright": COMMANDS.openSections.act,
  "Mod+Shift+arrowup": COMMANDS.moveUp.act,
  "Mod+Shift+arrowdown": COMMANDS.moveDown.act,
  a: COMMANDS.addAbove.act,
  b: COMMANDS.addBelow.act,
  x: COMMANDS.cut.act,
  c: COMMANDS.copy.act,
  v: COMMANDS.paste.act,
  "Shift+v": COMMANDS.pasteAbove.act,
  "d d": COMMANDS.remove.act,
  z: COMMANDS.undo.act,
  "Mod+z": COMMANDS.undo.act,
  "Shift+z": COMMANDS.redo.act,
  "Mod+Shift+z": COMMANDS.redo.act,
  "Shift+m": COMMANDS.merge.act,
  "Mod+backspace": COMMANDS.mergeAbove.act,
  y: (editor) => setType(editor, "code"),
  m: (editor) => setType(editor, "markdown"),
  r: (editor) => setType(editor, "raw"),
  ...Object.fromEntries(
    [1, 2, 3, 4, 5, 6].map((level) => [level, (editor: NotebookEditor) => setHeading(editor, level)]),
  ),
  o: (editor) => toggleFold(editor, "output"),
  "Shift+o": (editor) => toggleFold(editor, "height"),
  l: COMMANDS.lineNumbers.act,
  "Shift+l": COMMANDS.allLineNumbers.act,
  "i i": COMMANDS.stop.act,
  "0 0": COMMANDS.restart.act,
};

/** Returns the function that stops listening. */
export function listenForKeys(editor: NotebookEditor, root: HTMLElement): () => void {
  let last = { name: "", time: 0 };

  function actFor(name: string, chord: string, target: Element): Act | undefined {
    if (!root.checkVisibility() && name !== "Mod+enter") return undefined;
    if (ANYWHERE[name]) return ANYWHERE[name];
    if (target.closest(".cell-editor")) return IN_BOTH_MODES[name] ?? IN_EDIT_MODE[name];
    // Run, Stop and a tab keep the focus after a click, and the keys that follow are meant for the cells.
    const isOurs =
      root.contains(target) || target.matches("body, .toolbar > .button, .button-group > *, .tab > *");
    // After moving a control, one runs its cell. On a canvas, every key but Escape is the script's.
    if (target.closest(".cell-stage") && name === "escape") return (it) => it.goTo(it.active.value);
    if (target.closest(".stage-controls") && isOurs) return IN_BOTH_MODES[name];
    if (!isOurs || target.closest(FIELD) || target.closest(".notebook-search")) return undefined;
    if (NATIVE.test(name) && !target.matches("body, .cell")) return undefined;
    return IN_BOTH_MODES[name] ?? IN_COMMAND_MODE[chord] ?? IN_COMMAND_MODE[name];
  }

  function onKey(event: KeyboardEvent): void {
    const target = event.target as Element;
    if (event.isComposing || event.key === "Shift" || document.querySelector("dialog[open]")) return;
    const name = nameOf(event);
    if (name.endsWith("tab") && !target.closest(".cell-editor")) passOverEditors(root);
    const chord = event.timeStamp - last.time < CHORD_MS && !event.repeat ? `${last.name} ${name}` : "";
    const act = actFor(name, chord, target);
    last = { name: act || target.closest(FIELD) ? "" : name, time: event.timeStamp };
    if (!act) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat || REPEATS.test(name)) editor.attempt(act);
  }

  addEventListener("keydown", onKey, true);
  return () => removeEventListener("keydown", onKey, true);
}

function nameOf({ ctrlKey, metaKey, altKey, shiftKey, key = "" }: KeyboardEvent): string {
  // On some keyboards a digit needs Shift.
  const shift = shiftKey && !/^\d$/.test(key) ? "Shift+" : "";
  return `${ctrlKey || metaKey ? "Mod+" : ""}${altKey ? "Alt+" : ""}${shift}${key.toLowerCase()}`;
}

/** In a cell's text, Tab indents. So Enter is the way in, and Tab from outside goes past. */
function passOverEditors(root: HTMLElement): void {
  const texts = root.querySelectorAll<HTMLElement>(".cell-editor");
  for (const text of texts) text.inert = true;
  const restore = () => {
    for (const text of texts) text.inert = false;
  };
  addEventListener("focusin", restore, { once: true });
  setTimeout(restore);
}
