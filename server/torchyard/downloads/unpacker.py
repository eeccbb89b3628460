"""A confined process that writes the archive on its standard input, unpacked, to its standard output.

It can open no file of the server's, and no member's name is ever used as a path. `torchyard.wire.unpacked` has
the format. Whatever it cannot read makes it fail, and the script then meets that fault itself.
"""

import io
import os
import resource
import shutil
import sys
import tarfile
import warnings
import zipfile
from typing import IO, Any

from PIL import Image

from torchyard.engine.system.confinement import confine
from torchyard.wire import unpacked

_MEMORY_BYTES = 2**31
_MAX_PICTURE_BYTES = 2**26
_MAX_HEADER_BYTES = 2**28
_BLOCK_BYTES = 2**20


class _Output:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.size = file, 0
        self.index = unpacked.Index([], [], [])

    def write(self, data: bytes) -> int:
        self.size += self._file.write(data)
        return len(data)

    def note(self, header: int, start: int, size: int, picture: bytes | None) -> None:
        if len(self.index.members) >= unpacked.MAX_MEMBERS:
            raise ValueError("too many members")
        self.index.members.append((header, start, size))
        if picture is not None and (shape := _shape_of(picture)):
            self.index.pictures.append((start, size, *shape))


def _is_picture(name: str, size: int) -> bool:
    return name.lower().endswith(unpacked.PICTURE_SUFFIXES) and size <= _MAX_PICTURE_BYTES


def _shape_of(content: bytes) -> tuple[int, int] | None:
    """None leaves the file to the script's own Pillow."""
    try:
        with Image.open(io.BytesIO(content), formats=unpacked.DECODERS) as picture:
            width, height = picture.size
    except Exception:  # decoders raise all sorts
        return None
    return (height, width) if 0 < height * width <= unpacked.MAX_PIXELS else None


def _unzip(source: IO[bytes], output: _Output) -> None:
    with zipfile.ZipFile(source) as archive:
        for entry in archive.infolist():
            if entry.is_dir():
                continue
            start, picture = output.size, None
            with archive.open(entry) as member:
                if _is_picture(entry.filename, entry.file_size):
                    output.write(picture := member.read())
                else:
                    shutil.copyfileobj(member, output, _BLOCK_BYTES)
            output.note(entry.header_offset, start, output.size - start, picture)


class _Copying:
    """An uncompressed tar that is copied as it is read, forwards only. What `read` gives is noted as headers."""

    def __init__(self, source: Any, output: _Output) -> None:
        self._source, self._output = source, output
        self._last, self._header_bytes = b"", 0

    def tell(self) -> int:
        return self._output.size

    def take(self, count: int) -> bytes:
        self._output.write(data := self._source.read(count))
        self._last = data[-1:] or self._last
        return bytes(data)

    def seek(self, position: int) -> None:
        while position > self.tell() and self.take(min(position - self.tell(), _BLOCK_BYTES)):
            pass

    def read(self, count: int) -> bytes:
        self._header_bytes += count
        if count < 0 or self._header_bytes > _MAX_HEADER_BYTES:
            raise ValueError("too much in headers")
        headers, start, last = self._output.index.headers, self.tell(), self._last
        data = self.take(count)
        if headers and headers[-1][0] + len(headers[-1][1]) == start and len(headers[-1][1]) < 2**16:
            headers[-1] = headers[-1][0], headers[-1][1] + data
        else:  # a reader first makes sure of the byte before a header
            headers.append((start - len(last), last + data))
        return data


def _untar(source: IO[bytes], output: _Output) -> None:
    with tarfile.open(fileobj=source) as detected:
        assert detected.fileobj is not None
        detected.fileobj.seek(0)
        copying: Any = _Copying(detected.fileobj, output)
        with tarfile.open(fileobj=copying, mode="r:") as archive:
            for count, entry in enumerate(archive):
                if count >= 2 * unpacked.MAX_MEMBERS:
                    raise ValueError("too many members")
                if entry.isreg() and not entry.issparse():
                    picture = copying.take(entry.size) if _is_picture(entry.name, entry.size) else None
                    output.note(entry.offset, entry.offset_data, entry.size, picture)
        copying.seek(sys.maxsize)


def main(kind: str) -> None:
    os.nice(10)
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    warnings.simplefilter("ignore")
    confine("cpu")
    output = _Output(sys.stdout.buffer)
    {"zip": _unzip, "tar": _untar}[kind](sys.stdin.buffer, output)
    output.write(unpacked.packed_index(output.index))


if __name__ == "__main__":
    main(*sys.argv[1:])
