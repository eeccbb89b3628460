"""Refuses, by name, the parts of torchvision that Torchyard lacks."""

from collections.abc import Callable
from typing import NoReturn


def refusing(module: str, advice: str = "") -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""

    def refuse(name: str) -> NoReturn:
        raise AttributeError(f"{module}.{name} is not available in Torchyard. {advice}".strip())

    return refuse
