"""Storages: the blocks of bytes that tensors are views of, and that checkpoints hold."""

import io
import operator
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import torch

from torchyard.wire.answers import Form
from torchyard_client.core import conversion, creation
from torchyard_client.core.internals import known_offset, meta_of, storage_size
from torchyard_client.core.tensor import Tensor
from torchyard_client.core.values import DTYPES
from torchyard_client.core.values import dtype as DType
from torchyard_client.files.transfer import byte_view


class _Storage:
    dtype: DType

    def __init__(self, data: Any) -> None:
        """`data` is a uint8 tensor over the whole storage."""
        if not isinstance(data, Tensor):
            raise NotImplementedError("Making a storage is not available in Torchyard; make a tensor instead")
        self._data: Any = data

    @property
    def device(self) -> Any:
        return self._data.device

    @property
    def is_cuda(self) -> bool:
        return bool(self._data.is_cuda)

    def nbytes(self) -> int:
        return len(self._data)

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.nbytes()

    def element_size(self) -> int:
        return self.dtype.itemsize

    def size(self) -> int:
        return self.nbytes() // self.dtype.itemsize

    __len__ = size

    def data_ptr(self) -> int:
        return int(self._data.data_ptr())

    def _elements(self) -> Any:
        return self._tensor(self.dtype, 0, [self.size()], [1])

    def tolist(self) -> Any:
        return self._elements().tolist()

    def __iter__(self) -> Iterator[Any]:
        yield from self.tolist()

    def __getitem__(self, index: int) -> Any:
        return self._elements()[operator.index(index)].item()

    def __setitem__(self, index: int | slice, value: Any) -> None:
        self._elements()[index] = value

    def untyped(self) -> "UntypedStorage":
        return UntypedStorage(self._data)

    def to(self, *, device: Any, non_blocking: bool = False) -> Any:
        moved = object.__new__(type(self))
        vars(moved).update(vars(self), _data=self._data.to(device))
        return moved

    def cpu(self) -> Any:
        return self.to(device="cpu")

    def cuda(self, device: Any = None, non_blocking: bool = False) -> Any:
        return self.to(device="cuda" if device is None else device)

    def _tensor(self, kind: DType, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Any:
        """A view of this storage, `offset` elements in. The numbers come from a file, so they are checked."""
        if len(shape) != len(strides) or not all(
            type(n) is int and n >= 0 for n in (offset, *shape, *strides)
        ):
            raise RuntimeError(f"{shape}, {strides} and {offset} are not a tensor's size, strides and offset")
        last = offset + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
        if all(shape) and (last + 1) * kind.itemsize > self.nbytes():
            raise RuntimeError(
                f"A {kind} tensor of size {list(shape)} does not fit its storage of {self.nbytes()} bytes"
            )
        if self._data.is_meta:
            return torch.empty_strided(shape, strides, dtype=kind, device="meta")
        form = Form(tuple(shape), tuple(strides), kind.name)
        return creation.view_storage(self._data, form, known_offset(self._data) + offset * kind.itemsize)

    def __reduce__(self) -> tuple[Any, ...]:
        file = io.BytesIO()
        torch.save(self, file, _use_new_zipfile_serialization=False)
        return _load_from_bytes, (file.getvalue(),)

    def __repr__(self) -> str:
        typed = f"dtype={self.dtype}, " if isinstance(self, TypedStorage) else ""
        summary = f"[torch.storage.{type(self).__name__}({typed}device={self.device}) of size {self.size()}]"
        values = "..." if self._data.is_meta else " " + "\n ".join(map(str, self))
        return f"{values}\n{summary}"


class UntypedStorage(_Storage):
    dtype = DTYPES["uint8"]


class TypedStorage(_Storage):
    def __init__(self, storage: _Storage, dtype: DType) -> None:
        super().__init__(getattr(storage, "_data", None))
        self.dtype = dtype


class _StorageName:
    """`torch.FloatStorage` and its like, by which a checkpoint names a storage's dtype."""

    dtype: ClassVar[DType]


STORAGE_NAMES: dict[DType, type] = {
    DTYPES[kind]: type(f"{name}Storage", (_StorageName,), {"__module__": "torch", "dtype": DTYPES[kind]})
    for kind, name in conversion.LEGACY_NAMES.items()
}
globals().update({kind.__name__: kind for kind in STORAGE_NAMES.values()})

_tensor_classes = set(conversion.LEGACY_TYPES.values())


def _storage_of(tensor: Any) -> UntypedStorage:
    """A tensor's storage. Afterwards the tensor knows its offset in it."""
    if not meta_of(tensor).dense:
        raise NotImplementedError("Cannot access storage of SparseTensorImpl")
    return UntypedStorage(byte_view(tensor, 0, storage_size(tensor)))


def _load_from_bytes(data: bytes) -> Any:
    return torch.load(io.BytesIO(data), weights_only=False)
