"""Forward-mode differentiation, which `autograd.functional` imports."""

from typing import Any


def __getattr__(name: str) -> Any:
    raise AttributeError(f"Forward-mode differentiation (forward_ad.{name}) is not available in Torchyard")
