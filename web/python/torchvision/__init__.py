"""torchvision: its own Python source, as the server has it, with the shortcuts in `_fast` added.

This folder has only what stands in for its compiled parts, and two `__init__` files that import on demand.
"""

import importlib
from typing import Any

import torch
from torchvision import extension
from torchvision.version import __version__ as _build

__all__ = ["datasets", "io", "models", "ops", "transforms", "utils"]
_SUBMODULES = (*__all__, "image", "tv_tensors")
__version__ = _build.partition("+")[0]  # its compiled parts are not used
extension.register_operators()


def get_image_backend() -> str:
    return "PIL"


def set_image_backend(backend: str) -> None:
    if backend != "PIL":
        raise ValueError(f"Invalid backend {backend!r}. The only one in Torchyard is 'PIL'")


def disable_beta_transforms_warning() -> None:
    """There is no such warning."""


def _is_tracing() -> Any:
    return torch._C._get_tracing_state()


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_SUBMODULES})
