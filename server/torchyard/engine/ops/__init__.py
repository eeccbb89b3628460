"""The operations that a client may name, and how one call of each is run."""
