"""The stored files that runs read. The features that keep them say which run may have which."""

import asyncio
import os
import weakref
from collections.abc import Awaitable, Callable
from pathlib import Path

from torchyard.http.problems import Problem

_MOST_OPEN = 16

Finder = Callable[[str, str], Awaitable[Path]]
"""Takes a run's id and a SHA-256. Raises a `Problem`, the same for a file that exists, unless the run may read it."""


class _OpenFile:
    """Closed when nothing refers to it, since a thread may still be reading when its run ends."""

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    def read(self, start: int, count: int) -> bytes:
        return os.pread(self._descriptor, count, start)


class RunFiles:
    """A run's latest files stay open, so that a queued read still finds one that the script has since replaced."""

    def __init__(self) -> None:
        self.finders: dict[str, Finder] = {}
        """By store."""
        self._open: dict[str, dict[tuple[str, str], _OpenFile]] = {}

    def begin(self, run_id: str) -> None:
        self._open[run_id] = {}

    def end(self, run_id: str) -> None:
        self._open.pop(run_id, None)

    async def find(self, run_id: str, store: str, sha256: str) -> Path:
        if store not in self.finders:
            raise Problem(403, "private", "A script can read only its own project's files and its downloads.")
        return await self.finders[store](run_id, sha256)

    async def read(self, run_id: str, store: str, sha256: str, start: int, count: int) -> bytes:
        """Fewer bytes at the file's end."""
        files = self._open.get(run_id, {})
        file = files.pop((store, sha256), None) or _OpenFile(await self.find(run_id, store, sha256))
        files[store, sha256] = file
        if len(files) > _MOST_OPEN:
            del files[next(iter(files))]
        return await asyncio.to_thread(file.read, start, count)
