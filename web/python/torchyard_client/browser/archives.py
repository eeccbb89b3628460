"""Has the server unpack a large archive of pictures.

`zipfile` and `tarfile` still choose the names, make the folders and apply their filters. Only the copying of a
member's bytes is replaced: its file stands for a part of the unpacked archive (`torchyard.wire.unpacked`).
Whatever the server does not unpack, such as a damaged archive, takes the libraries' own way.
"""

import bisect
import contextlib
import functools
import io
import json
import os
import shutil
import sys
import tarfile
import tempfile
import weakref
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from torchyard.wire import unpacked
from torchyard.wire.stored import CACHE
from torchyard_client.browser.disk import PageDisk
from torchyard_client.downloads import saving
from torchyard_client.downloads.client import downloads
from torchyard_client.downloads.saving import Stored

_PROJECT_FILES = 1000
"""As in web/src/protocol/limits.ts."""
_LEAST_PICTURE_BYTES = 2**22
_DECOMPRESSORS = {"gzip": ("GzipFile", "fileobj"), "bz2": ("BZ2File", "_fp"), "lzma": ("LZMAFile", "_fp")}


def _stays_on_server(sizes: list[int], picture_bytes: int) -> bool:
    """Other files are read here anyway, and a few small pictures are better kept in the project."""
    is_large = len(sizes) > _PROJECT_FILES or picture_bytes >= _LEAST_PICTURE_BYTES
    return is_large and 2 * picture_bytes > sum(sizes)


def _unpack_zip(filename: Any, extract_dir: Any) -> None:
    """For `shutil.unpack_archive`, whose own way goes around `extract`. It skips the same names."""
    if not zipfile.is_zipfile(filename):
        raise shutil.ReadError(f"{filename} is not a zip file")
    with zipfile.ZipFile(filename) as archive:
        names = [name for name in archive.namelist() if not name.startswith("/") and ".." not in name]
        archive.extractall(extract_dir, names)


def _beneath(file: Any) -> Any:
    """The file that a tar's decompressor reads."""
    for module, (name, attribute) in _DECOMPRESSORS.items():
        if type(file) is getattr(sys.modules.get(module), name, None):
            return getattr(file, attribute)
    return file


class _Unpacked:
    def __init__(self, archive: Stored, whole: Stored, file: IO[bytes], path: str | None) -> None:
        self.archive, self.whole, self.file = archive, whole, file
        self.path = path
        """The archive's, until its first member has been extracted."""
        self.index = unpacked.read_index(
            lambda start, count: os.pread(file.fileno(), count, start), whole.size
        )
        self.members = {header: self.part(start, size) for header, start, size in self.index.members}

    def part(self, start: int, size: int) -> Stored:
        return self.whole._replace(start=start, size=size)


class _PlainTar(io.RawIOBase):
    """The uncompressed tar, whose headers are at hand."""

    def __init__(self, contents: _Unpacked, position: int) -> None:
        self._file, self._position = contents.file, position
        self._headers = contents.index.headers

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True

    def seek(self, position: int, whence: int = os.SEEK_SET) -> int:
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        start, held = self._headers[
            bisect.bisect(self._headers, self._position, key=lambda each: each[0]) - 1
        ]
        data = held[self._position - start : self._position - start + size]
        if len(data) < size:
            data = os.pread(self._file.fileno(), size, self._position)
        self._position += len(data)
        return data

    def close(self) -> None:
        self._file.close()
        super().close()


class Archives:
    def __init__(self, js_stand_ins: Any, disk: PageDisk) -> None:
        self._stand_ins, self._disk = js_stand_ins, disk
        self._opened: weakref.WeakKeyDictionary[Any, _Unpacked | None] = weakref.WeakKeyDictionary()
        self._first_parts: set[Stored] = set()
        for kind, name, method in (
            (zipfile.ZipFile, "_extract_member", self._extract_from_zip),
            (tarfile.TarFile, "next", self._next_in_tar),
            (tarfile.TarFile, "makefile", self._extract_from_tar),
        ):
            setattr(kind, name, _around(getattr(kind, name), method))
        shutil.unregister_unpack_format("zip")
        shutil.register_unpack_format("zip", [".zip"], _unpack_zip, description="ZIP file")

    def _extract_from_zip(self, own: Any, archive: Any, member: Any, targetpath: Any, pwd: Any) -> Any:
        if archive not in self._opened:
            self._opened[archive] = self._unzip(archive)
        entry = member if isinstance(member, zipfile.ZipInfo) else archive.getinfo(member)
        contents = self._opened[archive]
        part = contents.members.get(entry.header_offset) if contents else None
        if contents and part and part.size == entry.file_size and self._is_unchanged(archive.fp, contents):
            archive.open = lambda *_, **__: io.BytesIO()
            try:
                with self._making_stand_ins():
                    path = own(archive, entry, targetpath, pwd)
            finally:
                del archive.open
            if self._place(path, part, contents):
                return path
        return own(archive, member, targetpath, pwd)

    def _unzip(self, archive: Any) -> _Unpacked | None:
        stored = self._whole_file(archive.fp) if archive.mode == "r" else None
        sizes = {entry.filename.lower(): entry.file_size for entry in archive.infolist()}
        pictures = sum(size for name, size in sizes.items() if name.endswith(unpacked.PICTURE_SUFFIXES))
        if stored is None or not _stays_on_server(list(sizes.values()), pictures):
            return None
        if contents := self._unpack(stored, "zip", archive.filename):
            contents.file.close()
            self._note_pictures(contents)
        return contents

    def _next_in_tar(self, own: Any, archive: Any) -> Any:
        """The first header is read while the compression is still being guessed, so this begins with the second."""
        if archive.mode == "r" and archive.members and archive not in self._opened:
            self._opened[archive] = self._untar(archive)
        return own(archive)

    def _untar(self, archive: Any) -> _Unpacked | None:
        is_usual = archive.members[0].offset == 0 and not archive.ignore_zeros
        stored = self._whole_file(_beneath(archive.fileobj)) if is_usual else None
        if (contents := stored and self._unpack(stored, "tar", archive.name)) is None:
            return None
        pictures = sum(size for _, size, _, _ in contents.index.pictures)
        if not _stays_on_server([part.size for part in contents.members.values()], pictures):
            contents.file.close()
            return None
        original, archive.fileobj = archive.fileobj, _PlainTar(contents, archive.fileobj.tell())
        if not archive._extfileobj:
            original.close()
        self._note_pictures(contents)
        return contents

    def _extract_from_tar(self, own: Any, archive: Any, entry: Any, path: Any) -> None:
        contents = self._opened.get(archive)
        part = contents.members.get(entry.offset) if contents else None
        if contents and part and (part.start, part.size) == (entry.offset_data, entry.size):
            with self._making_stand_ins():
                open(path, "wb").close()
            if self._place(path, part, contents):
                return
        own(archive, entry, path)

    def _whole_file(self, file: Any) -> Stored | None:
        """An archive within an unpacked one is only a part, which the server does not unpack."""
        stored = saving.locate(file)
        return stored if stored and stored.start == 0 and stored not in self._first_parts else None

    def _is_unchanged(self, file: Any, contents: _Unpacked) -> bool:
        stored = None if file is None else saving.locate(file)
        return stored is not None and stored[1:] == contents.archive[1:]  # in whichever store

    def _unpack(self, archive: Stored, kind: str, path: str | None) -> _Unpacked | None:
        found = downloads.unpack(archive.store, archive.name, kind, os.path.basename(path or "an archive"))
        if found is None:
            return None
        whole, file = Stored(CACHE, found[0], 0, found[1]), tempfile.TemporaryFile(dir="/tmp")  # noqa: SIM115
        self._disk.stand_in(file.fileno(), whole)
        contents = _Unpacked(archive, whole, file, path)
        self._first_parts.update(part for part in contents.members.values() if part.start == 0)
        return contents

    def _note_pictures(self, contents: _Unpacked) -> None:
        for start, size, height, width in contents.index.pictures:
            self._disk.pictures[contents.part(start, size)] = contents.whole, (height, width)

    def _place(self, path: Any, part: Stored, contents: _Unpacked) -> bool:
        source = {
            "sha256": part.name,
            "size": part.size,
            "cachedAt": part.start,
            "within": contents.whole.size,
        }
        sha256 = contents.archive.name
        if not self._stand_ins.unpackTo(os.fsdecode(path), json.dumps(source), sha256):
            return False
        archive, contents.path = contents.path, None
        if archive and downloads.source.keep(sha256):  # which holds only what this run has downloaded
            self._stand_ins.leaveInCache(os.fsdecode(archive), sha256)
        return True

    @contextlib.contextmanager
    def _making_stand_ins(self) -> Iterator[None]:
        """The new files of this time stay out of the project."""
        self._stand_ins.makesMembers = True
        try:
            yield
        finally:
            self._stand_ins.makesMembers = False


def _around(own: Any, method: Any) -> Any:
    @functools.wraps(own)
    def function(*args: Any, **options: Any) -> Any:
        return method(own, *args, **options)

    return function
