"""The `__torch_function__` protocol."""

from typing import Any, Self

from torch._refusals import missing_from

from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.modes import modes
from torchyard_client.core.overrides import (
    handle_torch_function,
    has_torch_function,
    has_torch_function_unary,
    has_torch_function_variadic,
)
from torchyard_client.core.tensor import Tensor

__getattr__ = missing_from(__name__)


def is_tensor_like(inp: Any) -> bool:
    return hasattr(inp, "__torch_function__")


def is_tensor_method_or_property(func: Any) -> bool:
    name = func.__name__
    listed = (OPERATIONS.get(f"{kind}.{name}") for kind in ("Tensor", "property"))
    return vars(Tensor).get(name) is func or any(each and each.public is func for each in listed)


class TorchFunctionMode:
    """Takes over the functions and operations called inside it, but not reads such as `.shape` and `.item()`."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        raise NotImplementedError

    def __enter__(self) -> Self:
        modes.function_modes.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        modes.function_modes.pop()


class BaseTorchFunctionMode(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **(kwargs or {}))


def _get_current_function_mode_stack() -> list[Any]:
    return list(modes.function_modes)


__all__ = [
    "handle_torch_function",
    "has_torch_function",
    "has_torch_function_unary",
    "has_torch_function_variadic",
]
