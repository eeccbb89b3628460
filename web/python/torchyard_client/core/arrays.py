"""The NumPy bridge. `.numpy()` and `from_numpy` share memory, though the two sides are a network apart.

Each shared storage has a mirror, which keeps a snapshot of what the engine holds. Before a call uses the
storage, whatever differs from the snapshot is uploaded; after a call writes it, it is downloaded.
Where a storage is too large to come in one chunk, `.numpy()` gives a read-only array.
"""

import sys
import weakref
from typing import Any

import numpy as np

from torchyard.wire.answers import Form
from torchyard.wire.messages import CHUNK_BYTES
from torchyard_client.core import creation, dispatch, reading
from torchyard_client.core.handle import Handle, contiguous_form
from torchyard_client.core.modes import modes
from torchyard_client.core.plans import Plan
from torchyard_client.core.values import CPU
from torchyard_client.core.views import current_meta
from torchyard_client.session import session

_BLOCK_BYTES = 2**16
_NUMPY_DTYPES = {*reading.FORMATS, "complex64", "complex128"}

_mirrors: dict[int, "Mirror"] = {}  # by the id of the array that owns the memory


def _span(tensor: Handle, size: int) -> tuple[int, int]:
    """The bytes of its storage that a tensor may touch."""
    meta = tensor._meta
    if tensor._offset is None or not meta.dense:
        return 0, size
    last = sum((length - 1) * stride for length, stride in zip(meta.shape, meta.form.strides, strict=True))
    return tensor._offset, min(size, tensor._offset + (last + 1) * meta.dtype.itemsize * bool(meta.numel))


class Mirror:
    def __init__(self, owner: Any, anchor: Any, snapshot: bytearray) -> None:
        """`anchor` is a tensor of the storage's bytes, and `snapshot` what it holds now."""
        self.owner, self.anchor, self._snapshot = owner, anchor, snapshot
        self._busy = False
        anchor._storage.mirror = _mirrors[id(owner)] = self
        if _WATCHER not in dispatch.watchers:
            dispatch.watchers.insert(0, _WATCHER)

    def _memory(self) -> memoryview:
        return memoryview(self.owner.ravel(order="K").view(np.uint8))

    def upload_changes(self, tensor: Handle | None = None) -> None:
        """Bring the engine up to date for `tensor`, or for the whole storage."""
        if self._busy:
            return
        unreachable = sys.getrefcount(self.owner) <= 2  # our attribute, and the argument
        size = len(self._snapshot)
        self._upload(*((0, size) if tensor is None or unreachable else _span(tensor, size)))
        if unreachable:
            self.anchor._storage.mirror = None
            del _mirrors[id(self.owner)]

    def _upload(self, start: int, stop: int) -> None:
        memory, snapshot = self._memory(), self._snapshot
        if snapshot.startswith(memory[start:stop], start):
            return
        blocks = [(at, min(at + _BLOCK_BYTES, stop)) for at in range(start, stop, _BLOCK_BYTES)]
        changed = [(at, end) for at, end in blocks if not snapshot.startswith(memory[at:end], at)]
        start, stop = changed[0][0], changed[-1][1]
        self._busy = True
        try:
            with session.unrecorded():
                creation.write_storage(self.anchor, start, memory[start:stop])
        finally:
            self._busy = False
        snapshot[start:stop] = memory[start:stop]

    def written(self) -> None:
        if self._busy:
            return
        self._busy = True
        try:
            with session.unrecorded():
                reading.read_into(self.anchor, memoryview(self._snapshot))
        finally:
            self._busy = False
        if self.owner.flags.writeable:
            self._memory()[:] = self._snapshot


class ReadOnlyMirror:
    """Arrays over parts of a large storage. They follow the tensor's writes, and take none of their own."""

    def __init__(self) -> None:
        self._arrays: list[tuple[weakref.ref[Any], Any]] = []

    def add(self, tensor: Any) -> Any:
        owner = np.empty(tensor._meta.nbytes, np.uint8)
        if tensor._meta.nbytes > CHUNK_BYTES:
            reading.read_into(tensor, owner.data)
        else:
            owner[:] = np.frombuffer(reading.read_bytes(tensor), np.uint8)
        entry = (weakref.ref(owner, lambda _: self._arrays.remove(entry)), tensor.detach())
        self._arrays.append(entry)
        array = np.ndarray(tensor.shape, tensor.dtype.name, owner)
        array.flags.writeable = False
        return array

    def upload_changes(self, tensor: Handle | None = None) -> None:
        pass

    def written(self) -> None:
        for reference, tensor in list(self._arrays):
            if (owner := reference()) is not None:
                with session.unrecorded():
                    reading.read_into(tensor, memoryview(owner))


class _Watcher:
    def before(self, handles: list[Any], plan: Plan | None) -> None:
        if not _mirrors or (plan is not None and plan.only_views):
            return
        for index, handle in enumerate(handles):
            if isinstance(handle, Handle):
                # A write is followed by a download of the whole storage, which must not lose a change.
                whole = plan is None or index in plan.writes
                for tensor in (handle, handle._gradient):
                    if tensor is not None and tensor._storage.mirror is not None:
                        tensor._storage.mirror.upload_changes(None if whole else tensor)

    def after(self, *_: Any) -> None:
        pass


_WATCHER = _Watcher()
_sweep_at = 0


def _sweep(size: int) -> None:
    """Now and then, drop the mirrors whose arrays the script no longer has."""
    global _sweep_at
    _sweep_at -= max(size, _BLOCK_BYTES)
    if _sweep_at <= 0:
        for mirror in list(_mirrors.values()):
            if sys.getrefcount(mirror.owner) <= 2:
                mirror.upload_changes()
        _sweep_at = sum(max(mirror.owner.nbytes, _BLOCK_BYTES) for mirror in _mirrors.values()) // 4


def _check_convertible(tensor: Handle) -> None:
    meta = current_meta(tensor)
    if meta.device is not CPU:
        raise TypeError(
            f"can't convert {meta.device} device type tensor to numpy. "
            "Use Tensor.cpu() to copy the tensor to host memory first."
        )
    if not meta.dense:
        raise TypeError("can't convert Sparse layout tensor to numpy. Use Tensor.to_dense() first.")
    if meta.requires_grad and modes.grad:
        raise RuntimeError(
            "Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy() instead."
        )
    if not meta.plain:
        bit, method = ("conjugate", "resolve_conj") if meta.form.conj else ("negative", "resolve_neg")
        raise RuntimeError(
            f"Can't call numpy() on Tensor that has {bit} bit set. Use tensor.{method}().numpy() instead."
        )
    if meta.dtype.name not in _NUMPY_DTYPES:
        raise TypeError(f"Got unsupported ScalarType {meta.dtype.name.replace('bf', 'BF')}")
    if session.recorder is not None:
        session.recorder.refuse_read()


def to_numpy(tensor: Any) -> Any:
    _check_convertible(tensor)
    meta, storage = tensor._meta, tensor._storage
    if not meta.numel:
        return np.empty(meta.shape, meta.dtype.name)
    _sweep(meta.nbytes)
    if storage.mirror is None:
        data = reading.read_storage(tensor)
        if data is None:
            storage.mirror = ReadOnlyMirror()
        else:
            anchor = creation.view_storage(tensor, contiguous_form((len(data),), "uint8"), 0)
            Mirror(np.frombuffer(data, np.uint8).copy(), anchor, bytearray(data))
    mirror: Any = storage.mirror
    if isinstance(mirror, ReadOnlyMirror):
        return mirror.add(tensor)
    buffer = mirror.owner.ravel(order="K")
    offset = dispatch.query("storage_extent", tensor)[0] if tensor._offset is None else tensor._offset
    strides = [stride * meta.dtype.itemsize for stride in meta.form.strides]
    return np.ndarray(meta.shape, meta.dtype.name, buffer, offset, strides)


def _owner_of(array: Any) -> Any:
    owner, base = array, array.base
    while base is not None:
        owner = base if isinstance(base, np.ndarray) else owner
        base = getattr(base, "base", None)
    return owner


def from_numpy(ndarray: Any) -> Any:
    """A tensor that shares the array's memory: a write to either shows in the other."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"expected np.ndarray (got {creation.type_name(ndarray)})")
    kind, owner = creation.array_dtype(ndarray), _owner_of(ndarray)
    if any(stride < 0 for stride in ndarray.strides):
        raise ValueError(
            "At least one stride in the given numpy array is negative, and tensors with negative strides are "
            "not currently supported. (You can probably work around this by making a copy of your array  with "
            "array.copy().) "
        )
    if any(stride % kind.itemsize for stride in ndarray.strides):
        raise ValueError(
            "given numpy array strides not a multiple of the element byte size. "
            "Copy the numpy array to reallocate the memory."
        )
    offset = ndarray.__array_interface__["data"][0] - owner.__array_interface__["data"][0]
    if not (ndarray.size and owner.flags.forc) or owner.dtype.hasobject or offset % kind.itemsize:
        return creation.from_bytes(ndarray.tobytes(), kind, ndarray.shape)
    with session.unrecorded():
        if id(owner) not in _mirrors:
            _sweep(owner.nbytes)
            Mirror(owner, creation.zeroed_bytes(owner.nbytes), bytearray(owner.nbytes))
        strides = tuple(stride // kind.itemsize for stride in ndarray.strides)
        return creation.view_storage(
            _mirrors[id(owner)].anchor, Form(ndarray.shape, strides, kind.name), offset
        )


def from_dlpack(ext_tensor: Any) -> Any:
    """A tensor that shares the memory of an array, or of anything that NumPy can make one of."""
    if isinstance(ext_tensor, Handle):
        return dispatch.run("Tensor.detach", ext_tensor)
    return from_numpy(ext_tensor if isinstance(ext_tensor, np.ndarray) else np.from_dlpack(ext_tensor))
