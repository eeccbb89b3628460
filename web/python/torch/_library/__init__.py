"""The little of PyTorch's operator registry that its Python code imports."""
