"""Fetches a tensor's values, and remembers them until its storage is written.

A small storage comes whole, so that every view of it, even one made later, is read with no round trip.
"""

import struct
from collections.abc import Sequence
from typing import Any

from torchyard.wire import messages
from torchyard.wire.messages import CHUNK_BYTES
from torchyard_client.core import dispatch
from torchyard_client.core.handle import Handle, Meta
from torchyard_client.core.values import DTYPES
from torchyard_client.interpreter.origins import script_line
from torchyard_client.transport.session import session
from torchyard_client.transport.turns import in_turn

SMALL_STORAGE_BYTES = 4096
MISSES_BEFORE_WHOLE = 2
"""A storage read piecemeal this often between writes is then fetched whole, if it fits in a chunk."""

FORMATS = {
    "float32": "f", "float64": "d", "float16": "e", "bool": "?", "int8": "b", "int16": "h", "int32": "i",
    "int64": "q", "uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q",
}  # fmt: skip
_WORDS: dict[int, Any] = {1: "B", 2: "H", 4: "I", 8: "Q"}


def _gather(data: bytes, offset: int, meta: Meta) -> bytes:
    if meta.contiguous:
        return data[offset : offset + meta.nbytes]
    shape, strides, width = list(meta.shape), list(meta.form.strides), meta.dtype.itemsize
    if width == 16:
        shape, strides, width = [*shape, 2], [*(2 * stride for stride in strides), 1], 8
    words = memoryview(data)[: len(data) - len(data) % width].cast(_WORDS[width])
    starts = [offset // width]
    for size, stride in zip(shape[:-1], strides, strict=False):
        starts = [start + index * stride for start in starts for index in range(size)]
    size, stride = shape[-1], strides[-1]
    if stride == 0:
        return b"".join(words[start : start + 1].tobytes() * size for start in starts)
    return b"".join(words[start : start + size * stride : stride].tobytes() for start in starts)


@in_turn
def cached(tensor: Handle) -> bytes | None:
    storage, meta = tensor._storage, tensor._meta
    if storage.mirror is not None:
        storage.mirror.upload_changes(tensor)
    if storage.data is not None and tensor._offset is not None and meta.plain:
        return _gather(storage.data, tensor._offset, meta)
    if tensor._read is not None and tensor._read[:3] == (storage, storage.version, meta):
        return tensor._read[3]
    return None


class Fetch:
    """A queued read of at most one chunk. With `values` off it only finds out whether the tensor was made."""

    @in_turn
    def __init__(self, tensor: Handle, values: bool = True) -> None:
        storage, meta = tensor._storage, tensor._meta
        self._tensor, self._values = tensor, values
        self._state = (storage, storage.version, meta)
        limit = (
            CHUNK_BYTES
            if storage.misses >= MISSES_BEFORE_WHOLE
            else max(SMALL_STORAGE_BYTES, 2 * meta.nbytes)
        )
        limit = min(limit, CHUNK_BYTES) if values and meta.plain else 0
        storage.misses += 1
        storage.before_read(tensor, limit)
        self.request = session.request(
            (messages.READ, tensor._id, limit, 0, meta.numel * values), script_line()
        )

    @in_turn
    def finish(self) -> bytes:
        """Once the request is done and has not failed: remember what came, and give the values."""
        storage, version, meta = self._state
        tensor = self._tensor
        data, offset = self.request.result
        current = self._values and (tensor._storage, storage.version) == (storage, version)
        if offset is None:
            if current and meta.dense:
                tensor._read = (*self._state, data)
            return bytes(data)
        if current and tensor._meta is meta:
            storage.data, tensor._offset = data, offset
        return _gather(data, offset, meta)


def _check_readable(tensor: Handle) -> None:
    if session.recorder is not None:
        session.recorder.check_read(tensor)
    if not tensor._meta.dense:
        raise RuntimeError(
            "Cannot access data pointer of Tensor that doesn't have storage; call .to_dense() first"
        )


@in_turn
def read_into(tensor: Handle, target: memoryview) -> None:
    """Fetch a tensor of any size into `target`, a chunk at a time."""
    _check_readable(tensor)
    flat = tensor if tensor._meta.contiguous else dispatch.run("Tensor.contiguous", tensor)
    flat._storage.before_read(flat, 0)
    _read_elements(flat, 0, target)


@in_turn
def read_range(tensor: Any, start: int, target: memoryview) -> None:
    """Fetch part of a tensor of bytes, from `start` on, into `target`."""
    if tensor._storage.paged:
        tensor._storage.before_read(tensor[start : start + len(target)], 0)
    _read_elements(tensor, start, target)


def _read_elements(flat: Handle, first: int, target: memoryview) -> None:
    width = flat._meta.dtype.itemsize
    step, end = CHUNK_BYTES // width, min(first + target.nbytes // width, flat._meta.numel)
    pending = []
    for start in range(first, end, step):
        command = (messages.READ, flat._id, 0, start, min(step, end - start))
        pending.append((start, session.request(command, script_line())))
        session.flush()
        while pending and (start + step >= end or len(pending) > 2):
            begin, request = pending.pop(0)
            session.wait_for(request)
            session.raise_failures(request)
            at = (begin - first) * width
            target[at : at + len(request.result[0])] = request.result[0]


@in_turn
def read_bytes(tensor: Handle) -> bytes:
    """The tensor's values in row-major order. Waits for the engine unless they are remembered."""
    _check_readable(tensor)
    data = cached(tensor)
    if data is not None:
        if session.failures:
            session.raise_failures()
        return data
    if tensor._meta.nbytes > CHUNK_BYTES:
        buffer = bytearray(tensor._meta.nbytes)
        read_into(tensor, memoryview(buffer))
        return bytes(buffer)
    return _fetch(tensor)


def _fetch(tensor: Handle) -> bytes:
    fetch = Fetch(tensor)
    session.wait_for(fetch.request)
    session.raise_failures(fetch.request)
    return fetch.finish()


@in_turn
def read_storage(tensor: Handle) -> bytes | None:
    """All of a tensor's storage, or None if that is more than a chunk."""
    storage = tensor._storage
    if (storage.data is None or tensor._offset is None) and tensor._meta.nbytes <= CHUNK_BYTES:
        storage.misses = MISSES_BEFORE_WHOLE
        _fetch(tensor)
    return storage.data


def read_values(tensor: Handle) -> Sequence[Any]:
    kind = tensor._meta.dtype
    if kind.name.startswith("float8"):
        return read_values(dispatch.run("Tensor.to", tensor, DTYPES["float32"]))
    data = read_bytes(tensor)
    if kind.name == "bfloat16":  # the upper half of a float32
        wide = bytearray(2 * len(data))
        wide[2::4], wide[3::4] = data[0::2], data[1::2]
        return memoryview(wide).cast("f").tolist()
    if not kind.is_complex:
        return struct.unpack(f"<{len(data) // kind.itemsize}{FORMATS[kind.name]}", data)
    parts = struct.unpack(f"<{2 * len(data) // kind.itemsize}{FORMATS[kind.to_real().name]}", data)
    return list(map(complex, parts[0::2], parts[1::2]))


def nested(values: Sequence[Any], shape: Sequence[int]) -> Any:
    if not shape:
        return values[0]
    if len(shape) == 1:
        return list(values)
    step = len(values) // shape[0] if shape[0] else 0
    return [nested(values[row * step : (row + 1) * step], shape[1:]) for row in range(shape[0])]
