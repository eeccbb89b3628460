"""The tensor subclasses that PyTorch's Python code tests for."""

from torch._subclasses.fake_tensor import FakeTensor

__all__ = ["FakeTensor"]
