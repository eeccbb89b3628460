"""PyTorch's checkpoint format: a zip of one pickle and a record for each storage, all in one folder."""

import contextlib
import errno
import io
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any

from torchyard_client.downloads.saving import Stored
from torchyard_client.files import stored, transfer
from torchyard_client.files.pickling import Storages
from torchyard_client.files.unpickling import Loader

SIGNATURE = b"PK\x03\x04"
_ALIGNMENT = 64  # which lets PyTorch map the records into memory
_LOCAL_HEADER_BYTES, _ZIP64_FIELD_BYTES = 30, 20
_ENCRYPTED = 1


class _Counted:
    """Hides a file's position, so that the zip's offsets count from the checkpoint's own start."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.count = file, 0

    def write(self, data: bytes) -> int:
        self._file.write(data)
        self.count += len(data)
        return len(data)

    def flush(self) -> None:
        if hasattr(self._file, "flush"):
            self._file.flush()


def write(file: IO[bytes], pickled: bytes, storages: Storages) -> None:
    output: Any = _Counted(file)
    with zipfile.ZipFile(output, "w") as archive:

        def add(name: str, size: int, pieces: Iterable[bytes]) -> None:
            entry, large = zipfile.ZipInfo(f"archive/{name}"), size >= 2**30
            start = output.count + _LOCAL_HEADER_BYTES + len(entry.filename) + 4 + large * _ZIP64_FIELD_BYTES
            padding = -start % _ALIGNMENT
            entry.extra = b"FB" + struct.pack("<H", padding) + bytes(padding)
            with archive.open(entry, "w", force_zip64=large) as record:
                for piece in pieces:
                    record.write(piece)

        for name, content in (("data.pkl", pickled), ("byteorder", b"little"), ("version", b"3\n")):
            add(name, len(content), [content])
        for key, storage in storages.items():
            add(f"data/{key}", storage.nbytes(), transfer.download(storage._data))


@contextlib.contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OSError, NotImplementedError) as error:
        if isinstance(error, ConnectionError) or getattr(error, "errno", None) in (errno.EIO, errno.ENOMEM):
            raise
        raise RuntimeError(f"This checkpoint is damaged or was cut short: {error}") from None


class Reader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._stored: Stored | None = None
        with _reporting_damage():
            self._archive = zipfile.ZipFile(file)
        self._entries = {entry.filename.partition("/")[2]: entry for entry in self._archive.infolist()}
        if "data.pkl" not in self._entries:
            raise RuntimeError("This zip file is not a PyTorch checkpoint: it has no data.pkl")
        if "constants.pkl" in self._entries:
            raise NotImplementedError(
                "This is a TorchScript archive, which Torchyard cannot run. Save a state_dict() instead."
            )
        if "byteorder" in self._entries and self._record("byteorder") != b"little":
            raise NotImplementedError("Torchyard reads only checkpoints from little-endian machines")
        self.pickled = io.BytesIO(self._record("data.pkl"))

    def _open(self, name: str) -> IO[bytes]:
        record: Any = self._archive.open(self._entries[name])
        if self._entries[name].CRC == 0:  # PyTorch can be told to leave the checksums out
            record._expected_crc = None
        return record  # type: ignore[no-any-return]

    def _record(self, name: str) -> bytes:
        with _reporting_damage(), self._open(name) as record:
            return record.read()

    def _storage(self, key: str, size: int) -> Any:
        entry = self._entries.get(f"data/{key}")
        with _reporting_damage():
            if entry is None or not 0 <= size <= entry.file_size:
                held = "is missing" if entry is None else f"has {entry.file_size:,}"
                raise ValueError(f"the record data/{key} should have {size:,} bytes, and {held}")
            is_plain = entry.compress_type == zipfile.ZIP_STORED and not entry.flag_bits & _ENCRYPTED
            if (
                self._stored is None
                or not is_plain
                or not 0 <= entry.header_offset < self._stored.size - size
            ):
                with self._open(f"data/{key}") as record:
                    return transfer.upload(record, size)
        crc = entry.CRC if size == entry.file_size else 0
        return stored.read_zip_record(self._stored, entry.header_offset, size, crc)

    def load(self, loader: Loader) -> Any:
        with stored.reading(self._file) as self._stored:
            return loader.load(self.pickled, self._storage)
