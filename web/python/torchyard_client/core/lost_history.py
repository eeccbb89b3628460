"""Follows tensors that natively would have a history and here have none, so that no gradient is lost in silence.

A prepared step's results are such tensors, and so is whatever is computed from them while gradients are on.
"""

import weakref
from collections.abc import Callable, Iterable
from typing import Any

from torchyard.wire import catalog
from torchyard_client.core.catalog import Operation
from torchyard_client.core.handle import Handle
from torchyard_client.core.modes import modes

Refusal = Callable[[], Exception]

tensors: dict[int, tuple[Any, Refusal]] = {}
"""By `id`, while they live: a weak reference, and what a backward pass through one raises."""

_ENDING_A_HISTORY = ("detach", "data", "_like", "new_", "run_program")


def add(tensor: Handle, refusal: Refusal) -> None:
    key = id(tensor)
    tensors[key] = weakref.ref(tensor, lambda _: tensors.pop(key, None)), refusal


def has_history(tensor: Handle) -> bool:
    """Whether natively a backward pass could go through it."""
    if id(tensor) in tensors:
        return True
    meta = tensor._meta
    return meta.requires_grad and (meta.form.is_leaf or tensor._node is None or not tensor._node.spent)


def refusal_for(given: Iterable[Any]) -> Refusal | None:
    return next((tensors[id(each)][1] for each in given if id(each) in tensors), None) if tensors else None


def follow(operation: Operation, handles: list[Any], writes: Iterable[int], result: Any) -> None:
    """Call after an operation, if there are any such tensors."""
    if (refusal := refusal_for(handles)) is None:
        return
    if operation.name == "Tensor.detach_":
        del tensors[id(handles[0])]
    if (
        not modes.grad
        or operation.flags & catalog.FACTORY
        or any(it in operation.name for it in _ENDING_A_HISTORY)
    ):
        return
    written = [
        handles[index] for index in writes if "_norm" not in operation.name
    ]  # and not running statistics
    made = result if isinstance(result, list | tuple) else [result]
    for each in (*made, *written, *(it._base for it in written)):
        if isinstance(each, Handle) and (each._meta.dtype.is_floating_point or each._meta.dtype.is_complex):
            add(each, refusal)
