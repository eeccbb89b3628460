"""The core beneath PyTorch's Python layer. `dispatch` is the place to start reading."""
