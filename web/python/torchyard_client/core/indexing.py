"""Indexing, keyed so that a new position is not a new signature.

An int within bounds is checked here and sent as a number, and a slice is keyed by its length. Anything
else, and anything out of bounds, goes to the engine as it is, for PyTorch to judge.
"""

import contextlib
import operator
import struct
from collections.abc import Iterator
from typing import Any

from torchyard_client.core import creation, deferred, reading
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.dispatch import call
from torchyard_client.core.handle import Handle
from torchyard_client.core.keys import Loose, StandIn
from torchyard_client.core.overrides import handle_call, has_torch_function, overridable
from torchyard_client.transport.session import session

_GET, _SET = OPERATIONS["Tensor.__getitem__"], OPERATIONS["Tensor.__setitem__"]
_MASKS = ("bool", "uint8")
_BASIC = (int, slice, bool, type(None), type(...))
_is_as_given: list[None] = []


@contextlib.contextmanager
def as_given() -> Iterator[None]:
    """Inside, an index is sent as it was written, since `-3:` means something else for another size."""
    _is_as_given.append(None)
    try:
        yield
    finally:
        _is_as_given.pop()


def known_int(tensor: Handle) -> int | None:
    """The value of an int64 scalar that has been read already."""
    if tensor._meta.shape or tensor._meta.dtype.name != "int64" or session.recorder is not None:
        return None
    data = reading.cached(tensor)
    return None if data is None else int(struct.unpack("<q", data)[0])


def _plain_part(part: Any) -> Any:
    if isinstance(part, Handle):
        value = known_int(part)
        return part if value is None else value
    if isinstance(part, list | tuple | range):
        flat = isinstance(part, range) or all(type(item) is int for item in part)
        return list(part) if flat else _index_tensor(part)
    if hasattr(part, "__array__") and part.shape:
        return _index_tensor(part)
    if getattr(getattr(part, "dtype", None), "kind", "") == "b":
        return bool(part)
    if not hasattr(part, "__index__") and not isinstance(part, float | str):
        raise IndexError(
            "only integers, slices (`:`), ellipsis (`...`), None and long or byte Variables are valid indices "
            f"(got {type(part).__name__})"
        )
    return operator.index(part) if hasattr(part, "__index__") else part


def _index_tensor(values: Any) -> Any:
    tensor = creation.tensor(values, device="cpu")
    return tensor if tensor.dtype.name in _MASKS else tensor.long()


def _is_tuple_in_disguise(index: Any) -> bool:
    """PyTorch reads a short list that holds sequences, slices or tensors as a tuple."""
    markers = (Handle, list, tuple, slice, type(None), type(...))
    return len(index) < 32 and any(isinstance(i, markers) or getattr(i, "shape", ()) for i in index)


def _width(part: Any) -> int:
    """How many of the tensor's dimensions one part of an index uses up."""
    if part is None or part is ... or type(part) is bool:
        return 0
    if isinstance(part, Handle) and part._meta.dtype.name in _MASKS:
        return len(part._meta.shape)
    return 1


def _prepare(tensor: Handle, index: Any) -> tuple[Any, int | None]:
    """The index to send, and how many elements into `tensor` the result starts, if it is a view."""
    if type(index) is int and not tensor._meta.shape:
        return index, None  # PyTorch has a message of its own for this, which it omits for a tuple
    if not isinstance(index, tuple):
        index = tuple(index) if type(index) is list and _is_tuple_in_disguise(index) else (index,)
    if _is_as_given:
        kept = (*_BASIC, StandIn)
        return tuple(part if issubclass(type(part), kept) else _plain_part(part) for part in index), None
    parts = [part if type(part) in _BASIC else _plain_part(part) for part in index]
    shape, strides = tensor._meta.shape, tensor._meta.form.strides
    spare = len(shape) - sum(map(_width, parts))
    if spare < 0 or not tensor._meta.dense or sum(part is ... for part in parts) > 1:
        return tuple(parts), None
    dim, start, located = 0, 0, True
    for place, part in enumerate(parts):
        kind = type(part)
        if kind is int:
            size = tuple.__getitem__(shape, dim)
            if -size <= part < size:
                parts[place] = Loose(part)
                start += part % size * strides[dim]
        elif kind is slice:
            if part.start is not None or part.stop is not None or part.step is not None:
                first, stop, step = part.indices(tuple.__getitem__(shape, dim))
                if step <= 0:
                    raise ValueError("step must be greater than zero")
                stop = max(first, stop)
                parts[place] = slice(Loose(first, stop - first), Loose(stop), step)
                start += first * strides[dim]
        elif kind is list:
            if part and -shape[dim] <= min(part) and max(part) < shape[dim]:
                session.make_room(9 * len(part))
                parts[place] = Loose(part, ("list", len(part)))
        elif part is ...:
            dim += spare
        elif isinstance(part, Handle):
            located = False  # a scalar tensor picks a view whose place we do not know
        dim += _width(part)
    return tuple(parts), start if located else None


def get_item(tensor: Any, index: Any) -> Any:
    if has_torch_function((tensor, *index) if type(index) is tuple else (tensor, index)):
        return handle_call(get_item, (tensor, index), {})
    if deferred.active and type(index) is int and (row := deferred.pick(tensor, index)) is not None:
        return row
    prepared, start = _prepare(tensor, index)
    result = call(_GET, (tensor, prepared))
    if result._storage is tensor._storage and result is not tensor:
        known = start is not None and tensor._offset is not None
        result._offset = tensor._offset + start * tensor._meta.dtype.itemsize if known else None
    return result


@overridable
def set_item(tensor: Any, index: Any, value: Any) -> None:
    if not isinstance(value, Handle | int | float | complex) and getattr(value, "shape", None) != ():
        raise TypeError(f"can't assign a {creation.type_name(value)} to a {tensor.type()}")
    call(_SET, (tensor, _prepare(tensor, index)[0], value))


# A `__torch_function__` tells them by name.
get_item.__name__, set_item.__name__ = "__getitem__", "__setitem__"
