"""The `tokenizers` library, served to a client that cannot load it."""
