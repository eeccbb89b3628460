"""The tensor subclasses that PyTorch's Python layer tests for."""
