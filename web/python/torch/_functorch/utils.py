"""What PyTorch's `functional_call` imports."""

from collections.abc import Callable
from typing import Any


def exposed_in(module: str) -> Callable[[Any], Any]:
    def expose(function: Any) -> Any:
        function.__module__ = module
        return function

    return expose
