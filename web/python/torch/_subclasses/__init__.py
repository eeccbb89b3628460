"""The tensor subclasses that PyTorch's Python code tests for."""
