"""The Python half of the browser's worker. The objects that it is handed are defined in web/src/worker."""
