"""A zip that is sent as it is made."""

import io
import time
import zipfile
from collections.abc import Iterable, Iterator

_FILE_MODE, _FOLDER_MODE = 0o100644, 0o040755


class _Pieces(io.RawIOBase):
    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: object) -> int:
        self._pieces.append(bytes(data))  # type: ignore[call-overload]
        return len(self._pieces[-1])

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


class ZipStream:
    """Each method gives the next of its bytes."""

    def __init__(self, compression: int) -> None:
        self._pieces = _Pieces()
        self._zip = zipfile.ZipFile(self._pieces, "w", compression)

    def add(self, path: str, content: bytes, made: float | None = None) -> bytes:
        """A folder's path ends in a slash."""
        return b"".join(self.add_chunks(path, [content], len(content), made))

    def add_chunks(
        self, path: str, chunks: Iterable[bytes], size: int, made: float | None = None
    ) -> Iterator[bytes]:
        entry = zipfile.ZipInfo(path, time.localtime(made)[:6])
        entry.external_attr = (_FOLDER_MODE if entry.is_dir() else _FILE_MODE) << 16
        entry.compress_type = self._zip.compression
        entry.file_size = size  # which decides on Zip64
        with self._zip.open(entry, "w") as file:
            for chunk in chunks:
                file.write(chunk)
                yield self._pieces.take()
        yield self._pieces.take()

    def finish(self) -> bytes:
        self._zip.close()
        return self._pieces.take()
