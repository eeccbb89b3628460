"""`torch.accelerator`: the engine's device, unless that is the CPU."""

from typing import Any

from torch.cuda import (
    current_stream,
    empty_cache,
    max_memory_allocated,
    memory_allocated,
    memory_reserved,
    synchronize,
)

from torchyard_client.core.machine import facts
from torchyard_client.core.values import device


def is_available() -> bool:
    return bool(facts()["device"] != "cpu")


def device_count() -> int:
    return int(is_available())


def current_accelerator(check_available: bool = False) -> device | None:
    return device(facts()["device"]) if is_available() else None


def current_device_index() -> int:
    return 0


def set_device_index(index: Any, /) -> None:
    if index is not None and device(index).index:
        raise RuntimeError(f"A run has one device, so there is no device {index}")


__all__ = [
    "current_stream",
    "empty_cache",
    "max_memory_allocated",
    "memory_allocated",
    "memory_reserved",
    "synchronize",
]
