"""What accelerate asks of `psutil`, which a browser cannot have: how much memory `device_map="auto"` may fill."""

from types import SimpleNamespace
from typing import NoReturn

from torchyard_client.core import machine


def virtual_memory() -> SimpleNamespace:
    """That of the engine's machine, where the tensors are."""
    total = machine.facts()["memory"]
    return SimpleNamespace(total=total, available=total)


def __getattr__(name: str) -> NoReturn:
    """Libraries that can do without the package catch an ImportError."""
    if name.startswith("__"):
        raise AttributeError(name)
    raise ImportError(f"psutil.{name} is not available: a browser has no processes to look at")
