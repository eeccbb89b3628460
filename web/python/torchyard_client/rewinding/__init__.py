"""`ui.history`: snapshots of training, and going back to them. web/src/protocol/history.ts is the page's end."""
