"""Makes a whole batch with a call or two, where that gives what collating its samples would give.

A gatherer is registered for one `__getitem__` function, so a subclass with its own is never bypassed.
"""

import operator
from collections.abc import Callable
from typing import Any

from torchyard_client.core import creation, reading
from torchyard_client.core.handle import Handle
from torchyard_client.core.keys import PLAIN
from torchyard_client.loading import tracing

Gatherer = Callable[[Any, list[int]], Any]
"""Takes a data set and indices. Gives the batch, or None to have it made sample by sample."""

gatherers: dict[Any, Gatherer] = {}
harmless_getitems: set[Any] = {None}
"""The `__getitems__` functions that do no more than `__getitem__` does."""


def gather(dataset: Any, indices: Any) -> Any:
    """The batch that the default `collate_fn` would make, or None."""
    if type(indices) is not list or not indices:
        return None
    if getattr(type(dataset), "__getitems__", None) not in harmless_getitems:
        return None
    if set(map(type, indices)) != {int}:
        if not all(type(index) is int or _is_numpy_int(index) for index in indices):
            return None
        indices = list(map(operator.index, indices))
    getitem = getattr(type(dataset), "__getitem__", None)
    if getitem in gatherers:
        return gatherers[getitem](dataset, indices)
    sample = tracing.trace(getitem, dataset) if min(indices) >= 0 else None
    return None if sample is None else _gather_traced(sample, indices)


def _is_numpy_int(value: Any) -> bool:
    return creation.is_array(value) and value.shape == () and value.dtype.kind in "iu"


def within(column: Any, indices: list[int]) -> bool:
    """Whether every index is valid. If not, the sample's own lookup should raise the error."""
    return getattr(column, "ndim", 1) > 0 and -len(column) <= min(indices) and max(indices) < len(column)


def rows(column: Any, indices: list[int], container: type = list) -> Any:
    """What collating `column[index]` for each index gives, or None. Strings stay in their `container`."""
    from torch.utils.data import default_collate

    if not within(column, indices):
        return None
    if isinstance(column, Handle):
        tensor: Any = column
        if type(column) not in PLAIN or not column._meta.dense or tensor.requires_grad:
            return None
        batch = tensor[indices]
        return batch if batch._meta.contiguous else batch.contiguous()
    if creation.is_array(column) and column.dtype.kind in "biufc":
        return creation.tensor(column[indices])
    return default_collate(container(column[index] for index in indices))


def _gather_traced(sample: Any, indices: list[int], container: type = list) -> Any:
    if type(sample) is dict:
        parts = _all([_gather_traced(part, indices) for part in sample.values()])
        return None if parts is None else dict(zip(sample, parts, strict=True))
    if type(sample) in (tuple, list):
        return _all([_gather_traced(part, indices, tuple) for part in sample])
    if type(sample) is not tracing.Row or (batch := rows(sample.column, indices, container)) is None:
        return None
    try:
        for method, args in sample.calls:
            batch = getattr(batch, method)(*args)
    except (IndexError, RuntimeError):
        return None  # the sample's own error will speak of its own dimensions
    return batch.contiguous() if sample.calls and not batch._meta.contiguous else batch


def _all(parts: list[Any]) -> list[Any] | None:
    return None if any(part is None for part in parts) else parts


def gather_tensors(dataset: Any, indices: list[int]) -> Any:
    return _all([rows(tensor, indices) for tensor in dataset.tensors])


def gather_subset(subset: Any, indices: list[int]) -> Any:
    places = subset.indices
    if isinstance(places, Handle):
        if places._meta.dtype.name != "int64" or len(places._meta.shape) != 1:
            return None
        places = memoryview(reading.read_bytes(places)).cast("q")  # read once, then remembered
    return gather(subset.dataset, [places[index] for index in indices])
