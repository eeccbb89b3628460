"""The way to the engine: the queue of commands, the connection, errors that come late, and Stop and Pause."""
