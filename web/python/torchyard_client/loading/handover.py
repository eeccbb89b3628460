"""A worker's batch as it would arrive from another process: it shares nothing with the worker's data."""

import copy
import operator
import types
from collections import UserDict
from typing import Any

from torchyard_client.core.creation import is_array
from torchyard_client.core.handle import Handle
from torchyard_client.core.internals import storage_of
from torchyard_client.interpreter.origins import is_scripts
from torchyard_client.loading.snapshot import ATOMS
from torchyard_client.loading.storages import WorkerStorage


def handed_over(batch: Any, seen: dict[int, Any]) -> Any:
    kind = type(batch)
    if kind in ATOMS:
        return batch
    if id(batch) not in seen:
        seen[id(batch)] = batch  # as it is, if it holds itself
        seen[id(batch)] = _detached(batch, seen)
    return seen[id(batch)]


def _detached(value: Any, seen: dict[int, Any]) -> Any:
    kind = type(value)
    if isinstance(value, Handle):
        lent = isinstance(storage_of(value), WorkerStorage) or storage_of(value).mirror is not None
        tensor: Any = value
        return tensor.detach().clone().requires_grad_(tensor.requires_grad) if lent else value
    if hasattr(kind, "_sent_on"):
        return value._sent_on()
    if is_array(value):
        return value.copy()
    if isinstance(value, tuple):
        items = [handed_over(item, seen) for item in value]
        return value if all(map(operator.is_, items, value)) else tuple.__new__(kind, items)
    if isinstance(value, type) or not (isinstance(value, list | dict | set) or _is_record(value)):
        return value
    made = copy.copy(value)
    if isinstance(made, list):
        made[:] = [handed_over(item, seen) for item in made]
    for holder in (made, getattr(made, "__dict__", None)):
        if isinstance(holder, dict):
            holder.update({key: handed_over(item, seen) for key, item in holder.items()})
    return made


def _is_record(value: Any) -> bool:
    """An object that may hold a batch's tensors, such as a dataclass."""
    kind = type(value)
    known = kind is types.SimpleNamespace or isinstance(value, UserDict) or is_scripts(kind)
    return known and hasattr(value, "__dict__")
