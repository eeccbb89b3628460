"""One archive of all that is stored: making it while a server runs, and restoring it."""
