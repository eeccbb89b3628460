"""Projects that are stored under a link, with their pages and embeds."""
