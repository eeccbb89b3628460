"""Many numbers for one shape, from a tensor, an array or lists. Taking them never waits for the engine.

Values that the client holds are used as they are. Others are read in the background, as they were at the
call; the engine first turns those of a picture into one byte each.
"""

import itertools
import weakref
from array import array
from collections.abc import Sequence
from typing import Any

from torchyard.wire import messages
from torchyard.wire.answers import Answer, Output
from torchyard_client.core import dispatch, reading
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.handle import Handle, Storage, contiguous_form
from torchyard_client.core.internals import id_of, meta_of, offset_of, storage_of
from torchyard_client.core.keys import Loose
from torchyard_client.stage.shapes import Grid, Scale
from torchyard_client.transport.session import Request, session

_LISTS = (list, tuple)
_MAX_REMEMBERED = 256
"""Reads of one storage."""

_read: weakref.WeakKeyDictionary[Storage, tuple[int, dict[Any, Grid]]] = weakref.WeakKeyDictionary()
"""So that drawing an unchanged tensor again asks the engine nothing."""


def shape_of(call: str, values: Any) -> tuple[int, ...]:
    if hasattr(values, "shape"):
        return tuple(values.shape)
    shape = []
    while isinstance(values, _LISTS):
        shape.append(len(values))
        values = values[0] if values else None
    if not shape:
        raise TypeError(
            f"{call} takes a tensor, an array or lists of numbers, but got {type(values).__name__}"
        )
    return tuple(shape)


def grid_of(call: str, values: Any, shape: Sequence[int], scale: Scale | None = None) -> Grid:
    """`shape` is from `shape_of`. With a `scale`, the values may come as levels of it."""
    if isinstance(values, Handle):
        return _of_tensor(call, values, scale)
    if hasattr(values, "astype"):
        return Grid(values.astype("<f4").tobytes())
    flat = values
    try:
        for size in shape[1:]:
            if set(map(len, flat)) != {size}:
                raise ValueError(f"{call} needs rows of one length")
            flat = list(itertools.chain.from_iterable(flat))
        return Grid(array("f", flat).tobytes())
    except TypeError as error:
        raise TypeError(f"{call} takes rows of numbers: {error}") from None


def _of_tensor(call: str, tensor: Handle, scale: Scale | None) -> Grid:
    meta, storage = meta_of(tensor), storage_of(tensor)
    if session.recorder is not None:
        session.recorder.refuse_read()
    if meta.dtype.is_complex or not meta.dense:
        raise TypeError(f"{call} takes a dense tensor of real numbers. Use .abs() or .to_dense() first.")
    code = reading.FORMATS.get(meta.dtype.name, "e")
    if (data := reading.cached(tensor)) is not None and code != "e":
        return Grid(data if code == "f" else array("f", memoryview(data).cast(code)).tobytes())  # type: ignore[call-overload]
    version, known = _read.get(storage, (None, {}))
    if version != storage.version or len(known) >= _MAX_REMEMBERED:
        known = {}
        _read[storage] = (storage.version, known)
    key = (meta, id_of(tensor) if (offset := offset_of(tensor)) is None else (offset,), scale)
    if key not in known:
        known[key] = Grid(_request(tensor, scale), are_levels=scale is not None)
    return known[key]


def _request(tensor: Handle, scale: Scale | None) -> Request:
    meta = meta_of(tensor)
    if scale is not None or meta.dtype.name != "float32":
        form = contiguous_form((meta.numel,), "float32" if scale is None else "uint8")
        answer = Answer({"handle": 1}, [Output(form)])
        tensor = dispatch.call(
            OPERATIONS["drawable"], (tensor, Loose(scale, scale is None)), None, lambda _: answer
        )
    return session.request((messages.READ, id_of(tensor), 0, 0, meta.numel), None)
