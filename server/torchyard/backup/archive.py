"""A backup's format. It is a zip file with no compression, which holds in this order:

torchyard-backup    the format's version, at a fixed place so that a file that is cut short is known too
database/TABLE      MessagePack: the columns' names, and then each row
data/PATH           a file of the data folder
manifest.json       the database's version, and the size and SHA-256 of each entry above but the first
"""

import contextlib
import hashlib
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, NamedTuple

from pydantic import BaseModel, Field

from torchyard.db import StoreError, tables

FORMAT = 1
TABLES, DATA = "database/", "data/"
PIECE_BYTES = 2**20

_MARK, _MANIFEST = "torchyard-backup", "manifest.json"
_ZIP_HEADER_BYTES = 30
_MAX_MANIFEST_BYTES = 256 * 2**20

Advance = Callable[[int], object]
"""Hears how many more bytes are done."""


class Entry(NamedTuple):
    size: int
    sha256: str


class Manifest(BaseModel):
    made: datetime
    revision: str = Field(pattern=r"^\d{4}$")
    entries: dict[str, Entry]


def is_backup(file: IO[bytes]) -> bool:
    start = file.read(_ZIP_HEADER_BYTES + len(_MARK))
    file.seek(0)
    return start.startswith(b"PK") and start.endswith(_MARK.encode())


class Writer:
    def __init__(self, archive: zipfile.ZipFile, advance: Advance) -> None:
        self._archive, self._advance = archive, advance
        self._made = datetime.now(UTC)
        self._entries: dict[str, Entry] = {}
        archive.writestr(_MARK, f"{FORMAT}\n")

    def add(self, name: str, pieces: Iterable[bytes]) -> Entry:
        digest, info = hashlib.sha256(), zipfile.ZipInfo(name, time.localtime()[:6])
        with self._archive.open(info, "w", force_zip64=True) as entry:
            for piece in pieces:
                digest.update(piece)
                self._advance(entry.write(piece))
        return self._entries.setdefault(name, Entry(info.file_size, digest.hexdigest()))

    def finish(self, revision: str) -> None:
        manifest = Manifest(made=self._made, revision=revision, entries=self._entries)
        self._archive.writestr(_MANIFEST, manifest.model_dump_json())


class Reader:
    """Raises `StoreError` for a file that is no backup, or a damaged, newer or unsafe one."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self.path = path
        if not is_backup(file):
            raise StoreError(f"{path} is not a Torchyard backup, or its start is damaged.")
        if not zipfile.is_zipfile(file):
            raise StoreError(f"{path} is truncated, or its end is damaged. Copy it again.")
        with self.naming_damage("its table of contents"):
            self._archive = zipfile.ZipFile(file)
            if (version := int(self._archive.open(_MARK).read(20))) > FORMAT:
                raise self._newer("format", version, FORMAT)
            text = self._archive.open(_MANIFEST).read(_MAX_MANIFEST_BYTES)
            self.manifest = Manifest.model_validate_json(text)
        if self.manifest.revision > tables.REVISION:
            raise self._newer("database version", self.manifest.revision, tables.REVISION)
        self._check_names()

    def pieces(self, name: str) -> Iterator[bytes]:
        """The last step raises if they were not the bytes that were backed up."""
        digest = hashlib.sha256()
        with self.naming_damage(name), self._archive.open(name) as entry:
            while piece := entry.read(PIECE_BYTES):
                digest.update(piece)
                yield piece
        if digest.hexdigest() != self.manifest.entries[name].sha256:
            raise self.damaged(f"{name} does not match its checksum")

    def damaged(self, how: str) -> StoreError:
        return StoreError(f"{self.path} is damaged: {how}.")

    @contextlib.contextmanager
    def naming_damage(self, part: str) -> Iterator[None]:
        try:
            yield
        except (
            zipfile.BadZipFile,
            zlib.error,
            ValueError,
            KeyError,
            EOFError,
            RuntimeError,
            OSError,
        ) as error:
            reason = str(error).partition("\n")[0]
            raise self.damaged(f"{part} cannot be read ({reason})") from None

    def _check_names(self) -> None:
        found = {info.filename: info.file_size for info in self._archive.infolist()}
        listed = {name: entry.size for name, entry in self.manifest.entries.items()}
        for name in (found.keys() - {_MARK, _MANIFEST}) | listed.keys():
            if not name.startswith((TABLES, DATA)) or {"", ".", ".."} & set(name.split("/")):
                raise StoreError(f"{self.path} is unsafe: its path {name!r} leads outside the data folder.")
            if found.get(name) != listed.get(name):
                raise self.damaged(f"{name!r} is not as its manifest lists it")

    def _newer(self, what: str, found: object, known: object) -> StoreError:
        return StoreError(
            f"{self.path} was made by a newer Torchyard: it has {what} {found}, and this one reads up to "
            f"{known}. Upgrade Torchyard."
        )
