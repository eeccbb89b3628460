"""The core beneath PyTorch's Python code. `dispatch` is the place to start reading."""
