"""The `__torch_function__` protocol."""

from typing import Any

from torchyard_client.core.overrides import (
    handle_torch_function,
    has_torch_function,
    has_torch_function_unary,
    has_torch_function_variadic,
)


def is_tensor_like(inp: Any) -> bool:
    return hasattr(inp, "__torch_function__")


def _get_current_function_mode_stack() -> list[Any]:
    return []


__all__ = [
    "handle_torch_function",
    "has_torch_function",
    "has_torch_function_unary",
    "has_torch_function_variadic",
]
