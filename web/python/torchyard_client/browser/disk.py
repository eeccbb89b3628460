"""The page's files, seen from the engine: some only stand for a file on the server (web/src/worker/files/standIns.ts)."""

import io
import json
from typing import IO, Any

from torchyard.wire.stored import CACHE
from torchyard_client.downloads.client import downloads
from torchyard_client.downloads.saving import Download, Stored


class PageDisk:
    def __init__(self, js_stand_ins: Any) -> None:
        self._stand_ins = js_stand_ins
        self.pictures: dict[Stored, tuple[Stored, tuple[int, int]]] = {}
        """Of each that has been unpacked on the server: the unpacked archive, and its height and width."""

    def save(self, download: Download, file: IO[bytes]) -> bool:
        if not downloads.source.keep(download.sha256):
            return False
        is_saved = self.stand_in(file.fileno(), Stored(CACHE, download.sha256, 0, download.size))
        if is_saved:
            file.seek(download.size)
        return is_saved

    def stand_in(self, descriptor: int, stored: Stored) -> bool:
        """Make an open, empty file stand for part of one in the cache. If the project cannot take it, say no."""
        return bool(self._stand_ins.write(descriptor, *stored[1:]))

    def locate(self, raw: Any) -> Stored | None:
        return self.at(raw.fileno()) if type(raw) is io.FileIO else None

    def at(self, place: int | str) -> Stored | None:
        """By a descriptor or a path."""
        found = self._stand_ins.storedAt(place)
        return Stored(*json.loads(found)) if found else None

    def picture_at(self, path: str) -> tuple[Stored, Stored, tuple[int, int]] | None:
        stored = self.at(path) if self.pictures else None
        if stored is None or stored not in self.pictures:
            return None
        archive, size = self.pictures[stored]
        return archive, stored, size
