/** What the help and the tooltips call the key that shortcuts begin with. */
export const MODIFIER = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl";
