"""Operations of our own: what PyTorch does through attributes, callables and global state."""

from torchyard.engine.ops.intrinsics import (  # noqa: F401
    autograd,
    checkpoints,
    data,
    detection,
    flops,
    inspecting,
    journal,
    machine,
    pictures,
    profiler,
    snapshots,
    stored,
    tensors,
)
