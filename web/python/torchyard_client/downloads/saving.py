"""Saves a download without reading it, where a library would only copy it into a file.

The libraries' loops run unchanged. At a loop's first read, the file that it writes to is made to stand for the
server's copy. The loop then gets chunks that have a length and no bytes, so its progress bar and its check of the
size see the whole file, and its writes add nothing. Only the loops listed here ever get such a chunk.
"""

import io
import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import IO, Any, NamedTuple, Protocol

from torchyard_client.downloads.client import Found

LEAST_BYTES = 2**20
"""A smaller file passes through the client, which costs fewer round trips."""

_LOOPS = {
    ("huggingface_hub.file_download", "http_get"): "temp_file",
    ("shutil", "copyfileobj"): "fdst",
    ("torch.hub", "download_url_to_file"): "f",
    ("torchvision.datasets.utils", "_urlretrieve"): "fh",
    ("urllib.request", "urlretrieve"): "tfp",
}
"""By module and function, the variable that holds the file."""


class Stored(NamedTuple):
    """Part of a file that the engine can read. See `torchyard.wire.stored`."""

    store: str
    name: str
    start: int
    size: int


class Download(NamedTuple):
    """A response's whole body, which is in the server's cache."""

    url: str
    """As the script asked for it."""
    sha256: str
    size: int

    @classmethod
    def of(cls, url: str, found: Found) -> "Download | None":
        is_plain = found.headers.get("content-encoding", "identity") == "identity"
        if found.sha256 is None or found.size is None or found.size < LEAST_BYTES or not is_plain:
            return None
        return cls(url, found.sha256, found.size)


class Disk(Protocol):
    """Where the script's files are, seen from the engine."""

    def save(self, download: Download, file: IO[bytes]) -> bool:
        """Give an empty file the download's contents, if that can be done without reading them."""

    def locate(self, raw: Any) -> Stored | None:
        """What an unbuffered file holds at this moment, if the engine can read that."""

    def picture_at(self, path: str) -> tuple[Stored, Stored, tuple[int, int]] | None:
        """For a picture that the engine can decode: its unpacked archive, itself, and its height and width."""


disk: Disk | None = None


class Saved(bytes):
    """Stands for `len(self)` bytes of a download that are in their file already."""

    sha256: str
    _count: int

    def __new__(cls, sha256: str, count: int) -> "Saved":
        chunk = super().__new__(cls)
        chunk.sha256, chunk._count = sha256, count
        return chunk

    def __len__(self) -> int:
        return self._count


def save_for(loop: FrameType, download: Download | None) -> Iterator[Saved] | None:
    """The chunks for the caller of a response's first read, or None if it must have the bytes."""
    variable = _LOOPS.get((loop.f_globals.get("__name__", ""), loop.f_code.co_name))
    if variable is None or download is None or disk is None:
        return None
    file: Any = loop.f_locals.get(variable)
    if type(file) is getattr(sys.modules.get("tempfile"), "_TemporaryFileWrapper", None):
        file = file.file
    if not (_is_empty_file(file) and disk.save(download, file)):
        return None
    # `urlretrieve` reports its progress in blocks.
    size, step = download.size, loop.f_locals.get("bs", download.size)
    return (Saved(download.sha256, min(step, size - at)) for at in range(0, size, step))


def _is_empty_file(file: Any) -> bool:
    """A subclass or a wrapper might do anything with what it is given."""
    if type(file) not in (io.BufferedWriter, io.BufferedRandom) or type(file.raw) is not io.FileIO:
        return False
    return bool(file.seekable() and file.tell() == 0 and os.fstat(file.fileno()).st_size == 0)


def locate(file: IO[bytes]) -> Stored | None:
    """What an open file holds at this moment, if the engine can read that."""
    return disk.locate(file.raw if type(file) is io.BufferedReader else file) if disk else None
