"""What exists only under CPython: the client's half of `torchyard run`, and the writer of the editor's reference."""
