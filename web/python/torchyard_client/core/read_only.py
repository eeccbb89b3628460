"""Tensors that natively share memory with another, and here are copies. A write to one raises.

The engine copies a sparse tensor's indices, which its kernels trust, and what a node of the graph has saved.
"""

import functools
import weakref
from collections.abc import Callable
from typing import Any

from torchyard_client.core import dispatch
from torchyard_client.core.handle import Handle, Storage
from torchyard_client.core.observers import ObservedCall, Observer

SPARSE_INDICES = ("indices", "_indices", "crow_indices", "col_indices", "ccol_indices", "row_indices")

_owners: weakref.WeakKeyDictionary[Storage, tuple[weakref.ref[Storage], str]] = weakref.WeakKeyDictionary()


def _refuse_writes(call: ObservedCall) -> None:
    for tensor in call.written:
        owner, what = _owners.get(tensor._storage, (None, ""))
        if owner is not None and owner() is not None:
            raise NotImplementedError(
                f"Under PyTorch this would also change {what}, which has a copy of its own in Torchyard. "
                "Change a clone(), and make anew whatever should follow it."
            )


_OBSERVER = Observer(_refuse_writes)


def mark(tensor: Handle, owner: Storage, what: str) -> None:
    """For as long as `owner` lives."""
    _owners[tensor._storage] = weakref.ref(owner), what
    if _OBSERVER not in dispatch.watchers:
        dispatch.watchers.insert(0, _OBSERVER)


def giving_indices(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def indices(self: Any) -> Any:
        copy = method(self)
        if isinstance(copy, Handle):
            mark(copy, self._storage, "a sparse tensor")
        return copy

    return indices


def taking_indices(constructor: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(constructor)
    def construct(*args: Any, **kwargs: Any) -> Any:
        sparse = constructor(*args, **kwargs)
        for given in (*args, *kwargs.values()):
            if isinstance(given, Handle) and not given._meta.dtype.is_floating_point:
                mark(given, sparse._storage, "a sparse tensor")
        return sparse

    return construct
