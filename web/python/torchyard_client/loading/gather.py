"""Makes a whole batch of one of PyTorch's or our own data sets with a call or two.

A gatherer is registered for one `__getitem__` function, so a script's own is never bypassed.
"""

import operator
from collections.abc import Callable
from typing import Any

from torchyard_client.core import creation, reading
from torchyard_client.core.handle import Handle
from torchyard_client.core.internals import meta_of, storage_of
from torchyard_client.core.keys import PLAIN

Gatherer = Callable[[Any, list[int]], Any]
"""Takes a data set and indices. Gives the batch, or None to have it made sample by sample."""

gatherers: dict[Any, Gatherer] = {}
harmless_getitems: set[Any] = {None}
"""The `__getitems__` functions that do no more than `__getitem__` does."""


def gather(dataset: Any, indices: Any) -> Any:
    """The batch that the default `collate_fn` would make, or None."""
    gatherer = gatherers.get(getattr(type(dataset), "__getitem__", None))
    if gatherer is None or type(indices) is not list or not indices:
        return None
    if getattr(type(dataset), "__getitems__", None) not in harmless_getitems:
        return None
    if set(map(type, indices)) != {int}:
        if not all(type(index) is int or _is_numpy_int(index) for index in indices):
            return None
        indices = list(map(operator.index, indices))
    return gatherer(dataset, indices)


def _is_numpy_int(value: Any) -> bool:
    return creation.is_array(value) and value.shape == () and value.dtype.kind in "iu"


def within(column: Any, indices: list[int]) -> bool:
    """Whether every index is valid. If not, the sample's own lookup should raise the error."""
    return getattr(column, "ndim", 1) > 0 and -len(column) <= min(indices) and max(indices) < len(column)


def _is_column(column: Any, indices: list[int]) -> bool:
    plain = type(column) in PLAIN and meta_of(column).dense and not column.requires_grad
    # Rows that are picked one by one are compared with their array, or with a worker's changes, one by one.
    return (
        plain
        and (storage := storage_of(column)).mirror is None
        and not storage.paged
        and within(column, indices)
    )


def rows(column: Any, indices: list[int]) -> Any:
    """What collating `column[index]` for each index gives, or None."""
    if not _is_column(column, indices):
        return None
    batch = column[indices]
    return batch if meta_of(batch).contiguous else batch.contiguous()


def gather_tensors(dataset: Any, indices: list[int]) -> Any:
    if not all(_is_column(tensor, indices) for tensor in dataset.tensors):
        return None
    return [rows(tensor, indices) for tensor in dataset.tensors]


def gather_subset(subset: Any, indices: list[int]) -> Any:
    places = subset.indices
    if isinstance(places, Handle):
        if meta_of(places).dtype.name != "int64" or len(meta_of(places).shape) != 1:
            return None
        places = memoryview(reading.read_bytes(places)).cast("q")  # read once, then remembered
    elif type(places) not in (list, tuple, range) and not creation.is_array(places):
        return None
    return gather(subset.dataset, [places[index] for index in indices]) if within(places, indices) else None
