"""What runs in the browser: the torch client, the frame loop, and their connection to an engine."""
