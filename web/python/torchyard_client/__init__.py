"""What runs in the browser: the torch client, the frame loop, and their link to an engine."""
