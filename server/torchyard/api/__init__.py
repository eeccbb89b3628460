"""The HTTP and WebSocket routes. They are thin: `torchyard.runs` does the work."""
