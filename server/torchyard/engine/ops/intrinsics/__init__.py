"""Operations of our own: what PyTorch does through attributes, callables and global state."""

from torchyard.engine.ops.intrinsics import (
    autograd,
    checkpoints,
    data,
    inspecting,
    machine,
    pictures,
    profiler,
    tensors,
)
from torchyard.engine.ops.registry import INTRINSICS
from torchyard.engine.programs import intrinsics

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
