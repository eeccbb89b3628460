"""Operations of our own: what PyTorch does through attributes, callables and global state."""

from torchyard.engine.intrinsics import (
    autograd,
    checkpoints,
    data,
    inspecting,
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
    "inspecting",
    "machine",
    "pictures",
    "prepared",
    "profiler",
    "tensors",
]
