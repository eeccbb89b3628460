"""A script's life: its entry file, its frames, and the cells and prompts that follow in the browser."""
