"""What the client asks of Python itself: how `torch` is imported, whose code a frame runs, and what its bytecode says."""
