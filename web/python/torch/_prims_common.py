"""Helpers that PyTorch's Python code imports. No shape is symbolic here, so contiguity is always known."""

from typing import Any

from torch import device
from torch._refusals import missing_from

DeviceLikeType = str | device | int
__getattr__ = missing_from(__name__)


def is_contiguous_or_false(a: Any) -> bool:
    return bool(a.is_contiguous())


def is_contiguous_for_memory_format_or_false(a: Any, *, memory_format: Any) -> bool:
    return bool(a.is_contiguous(memory_format=memory_format))
