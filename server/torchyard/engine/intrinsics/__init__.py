"""Operations of our own: what PyTorch does through attributes, callables and global state."""

from torchyard.engine.intrinsics import (
    autograd,
    checkpoints,
    data,
    machine,
    pictures,
    prepared,
    profiler,
    tensors,
)
from torchyard.engine.intrinsics.registry import INTRINSICS

__all__ = [
    "INTRINSICS",
    "autograd",
    "checkpoints",
    "data",
    "machine",
    "pictures",
    "prepared",
    "profiler",
    "tensors",
]
