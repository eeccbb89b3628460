"""The NumPy bridge. `.numpy()` and `from_numpy` share memory through a mirror."""

import contextlib
import sys
import weakref
from typing import Any

import numpy as np

from torchyard.wire.answers import Form
from torchyard_client.core import creation, dispatch, mirrors, reading
from torchyard_client.core.handle import Handle
from torchyard_client.core.internals import known_offset
from torchyard_client.core.modes import modes
from torchyard_client.core.values import CPU
from torchyard_client.core.views import current_meta
from torchyard_client.transport.session import session
from torchyard_client.transport.turns import in_turn

_NUMPY_DTYPES = {*reading.FORMATS, "complex64", "complex128"}
_MAX_SHARED_BYTES = sys.maxsize // 2 + 1  # 1 GiB in the browser


def bytes_of(owner: Any) -> memoryview:
    """The memory of an array whose elements lie side by side, in whatever order."""
    return np.asarray(owner).ravel(order="K").view(np.uint8).data


def is_packed(array: Any) -> bool:
    order = sorted(range(array.ndim), key=lambda dim: -array.strides[dim]) if not array.flags.forc else None
    return order is None or bool(array.transpose(order).flags.c_contiguous)


def owner_of(array: Any) -> Any:
    """The last array among its bases."""
    owner, base = array, array.base
    while base is not None:
        owner = base if isinstance(base, np.ndarray) else owner
        base = getattr(base, "base", None)
    return owner


def address_of(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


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


@in_turn
def to_numpy(tensor: Any) -> Any:
    _check_convertible(tensor)
    meta, storage = tensor._meta, tensor._storage
    if not meta.numel:
        return np.empty(meta.shape, meta.dtype.name)
    mirrors.sweep_after(meta.nbytes)
    mirror = storage.mirror or _new_mirror(tensor)
    if isinstance(mirror, _ReadOnlyMirror):
        return mirror.add(tensor)
    offset = known_offset(tensor)
    mirror.cover(mirrors.span_of(tensor))
    strides = [stride * meta.dtype.itemsize for stride in meta.form.strides]
    buffer: Any = bytes_of(mirror.owner).obj
    return np.ndarray(meta.shape, meta.dtype.name, buffer, offset, strides)


def _new_mirror(tensor: Handle) -> Any:
    """It has addresses for the whole storage, so that arrays which overlap do. Only their pages are used."""
    storage = tensor._storage
    if storage.size is None or storage.data is not None:
        data = reading.read_storage(tensor)
        storage.size = dispatch.query("storage_extent", tensor)[1] if data is None else len(data)
    if storage.size <= _MAX_SHARED_BYTES:
        with contextlib.suppress(MemoryError):
            return mirrors.mirror_storage(tensor, np.empty(storage.size, np.uint8), bytes_of)
    storage.mirror = _ReadOnlyMirror()
    return storage.mirror


class _ReadOnlyMirror:
    """Arrays over parts of a storage that is too large to have addresses here. They follow the tensor's writes."""

    def __init__(self) -> None:
        self._arrays: list[tuple[weakref.ref[Any], Any]] = []

    def add(self, tensor: Any) -> Any:
        owner = np.empty(tensor._meta.nbytes, np.uint8)
        reading.read_into(tensor, owner.data)
        entry = (weakref.ref(owner, lambda _: self._arrays.remove(entry)), tensor.detach())
        self._arrays.append(entry)
        array = np.ndarray(tensor.shape, tensor.dtype.name, owner)
        array.flags.writeable = owner.flags.writeable = False
        return array

    def upload(self, part: Any = None) -> None:
        """They take no writes of their own."""

    upload_changes = upload

    def written(self, tensor: Handle | None = None) -> None:
        for reference, source in list(self._arrays):
            if (owner := reference()) is not None:
                owner.flags.writeable = True
                with session.unrecorded():
                    reading.read_into(source, memoryview(owner))
                owner.flags.writeable = False


@in_turn
def from_numpy(ndarray: Any) -> Any:
    """A tensor that shares the array's memory: a write to either shows in the other."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"expected np.ndarray (got {creation.type_name(ndarray)})")
    ndarray = ndarray[...] if getattr(type(ndarray), "_lends", False) else ndarray  # a DataLoader worker's
    kind, owner = creation.array_dtype(ndarray), owner_of(ndarray)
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
    if not ndarray.size:
        return creation.from_bytes(b"", kind, ndarray.shape)
    offset = address_of(ndarray) - address_of(owner)
    if owner.dtype.hasobject or offset % kind.itemsize or not is_packed(owner):
        owner, offset = _covering(ndarray), 0
    sole = owner.base is None or type(owner.base) is bytes
    form = Form(ndarray.shape, tuple(stride // kind.itemsize for stride in ndarray.strides), kind.name)
    return mirrors.tensor_over(owner, bytes_of, sole, form, offset)


def _covering(array: Any) -> Any:
    """An array of all that lies from the first element of `array` to its last."""
    last = sum((size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True))
    return np.lib.stride_tricks.as_strided(array, (last // array.itemsize + 1,), (array.itemsize,))


def from_dlpack(ext_tensor: Any) -> Any:
    """A tensor that shares the memory of an array, or of anything that NumPy can make one of."""
    if isinstance(ext_tensor, Handle):
        return dispatch.run("Tensor.detach", ext_tensor)
    return from_numpy(ext_tensor if isinstance(ext_tensor, np.ndarray) else np.from_dlpack(ext_tensor))
