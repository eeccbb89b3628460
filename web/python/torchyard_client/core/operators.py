"""A tensor's binary operators."""

import struct
from collections.abc import Callable
from typing import Any

from torchyard_client.core import creation, deferred, indexing, keys, plans
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.dispatch import call
from torchyard_client.core.handle import Handle
from torchyard_client.core.modes import modes


def binary_operator(generated: Callable[..., Any]) -> Callable[..., Any]:
    """Python asks the other operand when an operator gives NotImplemented, so that needs no engine."""
    operation = OPERATIONS[f"Tensor.{generated.__name__}"]
    fold = getattr(int, generated.__name__) if generated.__name__ in _FOLDED else None

    def operator(self: Any, other: Any) -> Any:
        kind = type(other)
        if modes.function_modes and _is_operand(other):
            return generated(self, other)
        if (
            deferred.active
            and self._deferred is not None
            and (kind is float or (kind is int and self._storage.data is None))
        ):
            result = deferred.active[0].with_number(operation, self, other)
            if result is not None:
                return result
        if kind not in keys.PLAIN and kind is not float and kind is not int and not _is_operand(other):
            if operation.name != "Tensor.__eq__" or not creation.is_array(other):
                return NotImplemented
            other = creation.tensor(other)  # PyTorch makes this one exception for arrays
        result = call(operation, (self, other))
        if (
            fold
            and kind is int
            and type(self) is plans.tensor_class
            and (value := indexing.known_int(self)) is not None
        ):
            value = fold(value, other)
            if abs(value) < 2**63:
                result._storage.data = struct.pack("<q", value)
        return result

    operator.__name__ = operator.__qualname__ = generated.__name__
    return operator


# `data[i : i + 8]` reads `i + 8`, so this arithmetic on an index that has been read is done here too.
_FOLDED = ("__add__", "__radd__", "__sub__", "__rsub__", "__mul__", "__rmul__")
NOT_BINARY = ("__abs__", "__neg__", "__pos__", "__invert__", "__reversed__", "__contains__")


def _is_operand(value: Any) -> bool:
    if isinstance(value, Handle | int | float | complex) or hasattr(value, "__torch_function__"):
        return True
    return creation.is_array(value) and value.shape == ()
