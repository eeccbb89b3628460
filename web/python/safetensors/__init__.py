"""Safetensors files for Torchyard's tensors. The real package needs native PyTorch's memory."""

import contextlib
import os
from typing import IO, Any, Self

from torchyard.wire.safe_format import CODES, LIBRARY_VERSION, Entry, SafetensorError, read_header
from torchyard_client.core.creation import view_storage
from torchyard_client.core.handle import contiguous_form
from torchyard_client.files import stored, transfer
from torchyard_client.transport.turns import in_turn

__all__ = ["SafetensorError", "safe_open"]
__version__ = LIBRARY_VERSION


@in_turn
def read_tensor(file: IO[bytes], entry: Entry, device: Any) -> Any:
    if (place := stored.of(file)) and entry.start + entry.size <= place.size:
        data = stored.read(place, entry.start, entry.size)
    else:
        file.seek(entry.start)
        data = transfer.upload(file, entry.size)
    return view_storage(data.to(device), contiguous_form(tuple(entry.shape), entry.dtype), 0)


@in_turn
def read_array(file: IO[bytes], entry: Entry) -> Any:
    import numpy as np

    file.seek(entry.start)
    return np.frombuffer(bytearray(transfer.read_exactly(file, entry.size)), entry.dtype).reshape(entry.shape)


class safe_open:
    """An open file, whose tensors are read when they are asked for."""

    def __init__(
        self, filename: str | os.PathLike[str], framework: str, device: Any = "cpu", *, backend: str = "mmap"
    ) -> None:
        if backend not in ("mmap", "pread"):
            raise SafetensorError(f"backend {backend!r} is invalid; it is 'mmap' or 'pread'")
        if framework not in ("pt", "torch", "pytorch", "np", "numpy"):
            raise SafetensorError(f"framework {framework} is invalid; Torchyard has 'pt' and 'np'")
        self._arrays, self._device = framework in ("np", "numpy"), device
        with contextlib.ExitStack() as stack:
            self._file = stack.enter_context(open(filename, "rb"))
            self._entries, self._metadata = read_header(self._file)
            self._closing = stack.pop_all()

    def __enter__(self) -> Self:
        if not self._arrays and not self._file.closed:
            self._closing.enter_context(stored.reading(self._file))
        return self

    def __exit__(self, *error: Any) -> None:
        self._closing.__exit__(*error)

    def keys(self) -> list[str]:
        return sorted(self._entries)

    def offset_keys(self) -> list[str]:
        return list(self._entries)

    def metadata(self) -> dict[str, str] | None:
        return self._metadata

    def get_tensor(self, name: str) -> Any:
        entry = self._entry(name)
        return read_array(self._file, entry) if self._arrays else read_tensor(self._file, entry, self._device)

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.get_tensor(name) for name in self._entries}

    def get_slice(self, name: str) -> "_Slice":
        return _Slice(self, name, self._entry(name))

    def _entry(self, name: str) -> Entry:
        if self._file.closed:
            raise SafetensorError("File is closed")
        if name not in self._entries:
            raise SafetensorError(f"File does not contain tensor {name}")
        return self._entries[name]


class _Slice:
    def __init__(self, source: safe_open, name: str, entry: Entry) -> None:
        self._source, self._name, self._entry = source, name, entry

    def get_shape(self) -> list[int]:
        return list(self._entry.shape)

    def get_dtype(self) -> str:
        return CODES[self._entry.dtype]

    def __getitem__(self, index: Any) -> Any:
        whole = self._source.get_tensor(self._name)
        return whole if index is ... else whole[index]
