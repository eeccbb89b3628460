"""The switches for the compilers' logs. No compiler runs here, so those logs are empty."""

import functools
import logging
from collections.abc import Callable
from typing import Any


def set_logs(**levels: Any) -> None:
    pass


def trace_structured(name: str, *args: Any, **kwargs: Any) -> None:
    pass


def getArtifactLogger(module: str, artifact: str) -> logging.Logger:
    return logging.getLogger(f"{module}.__{artifact}")


class LazyString:
    def __init__(self, func: Callable[..., str], *args: Any, **kwargs: Any) -> None:
        self._text = functools.partial(func, *args, **kwargs)

    def __str__(self) -> str:
        return self._text()
