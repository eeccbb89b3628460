// The keys that the help names.

import { MODIFIER } from "../ui/keys.ts";

export const SHORTCUTS: Record<string, [keys: string, effect: string][]> = {
  Anywhere: [
    [`${MODIFIER}+Enter`, "Run"],
    [`${MODIFIER}+Shift+Enter`, "Stop"],
    ["F8", "Pause, or go on"],
    ["Shift+F8", "Run a single frame"],
    [`${MODIFIER}+O`, "Open the gallery"],
    ["F1", "Show this help"],
  ],
  "In the editor": [
    ["Shift+Enter", "Run the cell, and go on"],
    ["Alt+Enter", "Run the cell, and stay"],
    ["Ctrl+Space", "Complete a name"],
    [`${MODIFIER}+F`, "Find and replace"],
    [`${MODIFIER}+/`, "Comment lines"],
    [`${MODIFIER}+Z`, "Undo"],
    ["Esc Tab", "Leave the editor"],
  ],
  "Among the files": [
    ["↑ ↓", "Go to another"],
    ["← →", "Close or open a folder"],
    ["F2", "Rename or move"],
    ["Delete", "Delete"],
  ],
  "In a notebook": [
    [`${MODIFIER}+Enter`, "Run the cell"],
    ["Shift+Enter", "Run it, and go on"],
    ["Alt+Enter", "Run it, and add a cell"],
    ["Enter", "Edit the cell"],
    ["Esc", "Leave its text, for the keys of a cell"],
    ["Tab", "Complete a name"],
    ["Shift+Tab", "Show its documentation"],
    [`${MODIFIER}+Shift+-`, "Split the cell at the cursor"],
    [`${MODIFIER}+F`, "Find and replace in all cells"],
    [`${MODIFIER}+Shift+↑ ↓`, "Move the cell"],
    ["I I", "Stop"],
    ["0 0", "Restart Python"],
  ],
  "On a notebook's cell": [
    ["↑ ↓ K J", "Go to another"],
    ["Shift+↑ ↓", "Select several"],
    ["A B", "Add a cell above or below"],
    ["X C V", "Cut, copy or paste"],
    ["D D", "Delete"],
    ["Z", "Undo a change to the cells"],
    ["Shift+Z", "Redo it"],
    ["Y M R", "Make it code, Markdown or raw"],
    ["1 … 6", "Make it a heading"],
    ["← →", "Close or open a heading's section"],
    ["Shift+M", "Merge"],
    ["O", "Hide or show the output"],
    ["L", "Number the lines"],
  ],
};
