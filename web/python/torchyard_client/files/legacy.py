"""The checkpoint format before PyTorch 1.6, in which a plain pickle of a tensor still holds its storage.

It is five pickles (a magic number, a version, facts about the machine, the object, the storages' keys) and
then each storage: its length in elements, and its bytes.
"""

import io
import pickle
import struct
from typing import IO, Any, Self

from torchyard_client.downloads.saving import Stored
from torchyard_client.files import stored, transfer
from torchyard_client.files.pickling import Storages
from torchyard_client.files.unpickling import Loader, as_text, storage_types

_MAGIC = 0x1950A86A20F9469CFC6C
_VERSION = 1001
_MACHINE = {
    "protocol_version": _VERSION,
    "little_endian": True,
    "type_sizes": {"short": 2, "int": 4, "long": 4},
}
_LENGTH = struct.Struct("<q")
_OPENING_BYTES = 64

_MISTAKES = {
    b"version https://git-lfs": "it is a Git LFS pointer to one",
    b"<!doctype": "it is a web page",
    b"<html": "it is a web page",
    b"\x1f\x8b": "it is compressed with gzip",
    b"\x93numpy": "it is a NumPy array; use numpy.load",
    b"\x80": "it is a plain pickle; use pickle.load",
}


def write(file: IO[bytes], pickled: bytes, storages: Storages) -> None:
    for value in (_MAGIC, _VERSION, _MACHINE):
        file.write(pickle.dumps(value, 2))
    file.write(pickled)
    file.write(pickle.dumps(list(storages), 2))
    for storage in storages.values():
        file.write(_LENGTH.pack(storage.size()))
        for piece in transfer.download(storage._data):
            file.write(piece)


class _Inert:
    """Takes the place of everything that a pickle names, and ignores whatever is done to it."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        return super().__new__(cls)

    def _ignore(self, *args: Any, **kwargs: Any) -> Self:
        return self

    __call__ = __setstate__ = __setitem__ = append = extend = add = _ignore


class _Skimmer(pickle.Unpickler):
    """Passes over a pickle without running any of it, and notes each storage's element width and length."""

    def __init__(self, file: IO[bytes], forms: dict[str, tuple[int, int]]) -> None:
        super().__init__(file, encoding="latin1")
        self._forms, self._storage_types = forms, storage_types()

    def find_class(self, module: str, name: str) -> Any:
        return self._storage_types.get(f"{module}.{name}") or type("Inert", (_Inert,), {})

    def persistent_load(self, identity: Any) -> Any:
        if identity[0] == "module":
            return identity[1]
        self._forms[identity[2]] = identity[1].dtype.itemsize, identity[4]
        return _Inert()


def _check_magic(opening: bytes) -> None:
    if not opening:
        raise EOFError("The checkpoint is empty")
    if any(opening.startswith(pickle.dumps(_MAGIC, protocol)) for protocol in range(6)):
        return
    guess = next(
        (why for start, why in _MISTAKES.items() if opening.lower().lstrip().startswith(start)), None
    )
    if opening[8:10] == b'{"':
        guess = "it looks like a safetensors file; use safetensors.torch.load_file"
    raise pickle.UnpicklingError(
        f"This file is not a PyTorch checkpoint: {guess or f'it begins {opening[:16]!r}'}"
    )


class Reader:
    """The storages follow the object, so they are located first, and each is whole when it is wanted."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = self.pickled = file
        start = file.tell()
        _check_magic(file.read(_OPENING_BYTES))
        size = file.seek(0, io.SEEK_END)
        file.seek(start)
        self._places: dict[str, tuple[int, int, int]] = {}
        """Where each storage's length is, its bytes, and its elements."""
        self._stored: Stored | None = None
        try:
            object_start = self._locate(size)
        except Exception as error:
            raise RuntimeError(f"This checkpoint is damaged or was cut short: {error}") from None
        self._end = file.tell()
        file.seek(object_start)

    def _locate(self, size: int) -> int:
        """The pickle has each length too. It is compared with the file's when the storage is read."""
        file, forms = self._file, dict[str, tuple[int, int]]()
        _, version, _ = (_Skimmer(file, forms).load() for _ in range(3))
        if version != _VERSION:
            raise ValueError(f"its version is {version}")
        object_start = file.tell()
        _Skimmer(file, forms).load()
        for key in _Skimmer(file, forms).load():
            width, elements = forms[key]
            count, left = width * elements, size - file.tell() - _LENGTH.size
            if not 0 <= count <= left:
                raise EOFError(f"a storage should have {count:,} bytes, and {max(left, 0):,} are left")
            self._places[as_text(key)] = (file.tell(), count, elements)
            file.seek(_LENGTH.size + count, io.SEEK_CUR)
        return object_start

    def _storage(self, key: str, size: int) -> Any:
        start, count, elements = self._places.get(key, (0, None, 0))
        if count == size and self._stored:
            return stored.read_legacy_record(self._stored, start, size, elements)
        resume = self._file.tell()
        self._file.seek(start)
        if count != size or _LENGTH.unpack(transfer.read_exactly(self._file, _LENGTH.size)) != (elements,):
            raise RuntimeError(f"This checkpoint is damaged: storage {key} does not have {size:,} bytes")
        data = transfer.upload(self._file, size)
        self._file.seek(resume)
        return data

    def load(self, loader: Loader) -> Any:
        with stored.reading(self._file) as self._stored:
            value = loader.load(self._file, self._storage)
        self._file.seek(self._end)  # another checkpoint may follow
        return value
