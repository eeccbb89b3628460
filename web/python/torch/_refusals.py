"""For names that scripts import and seldom call. The import works, and the call says what is missing."""

from collections.abc import Callable
from typing import Any, NoReturn


def refused(name: str, advice: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"{name} is not available in Torchyard: {advice}")

    refuse.__name__ = refuse.__qualname__ = name.rpartition(".")[2]
    return refuse


def missing_from(module: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""

    def missing(name: str) -> NoReturn:
        raise AttributeError(f"{module}.{name} is not available in Torchyard")

    return missing
