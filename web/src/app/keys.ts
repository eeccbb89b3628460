// The keys that the help and the tooltips name.

export const MODIFIER = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl";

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
};
