"""Fake tensors belong to PyTorch's compiler, so there are none here."""

from torch import Tensor


class FakeTensor(Tensor):
    pass
