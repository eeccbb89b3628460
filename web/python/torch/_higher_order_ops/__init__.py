"""Operators that take a script's own functions, for PyTorch's compiler. Libraries import them, and use them under it."""
