"""Large files, which lie beside the database under their SHA-256 and never change.

A file gets its name, and loses it, only inside a write to the database. Writes take turns, so one that is
being stored again cannot be swept away meanwhile. Only a file that this database once listed is ever removed:
starting the server on another database leaves the folder alone.
"""

import asyncio
import contextlib
import errno
import fcntl
import hashlib
import logging
import os
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, delete, exists, insert, select

from torchyard.db import StoreError, StoreFull
from torchyard.db.database import Database
from torchyard.db.folders import locked, sync_folder
from torchyard.db.tables import files, hashes

logger = logging.getLogger(__name__)

FOLDER_NAME = "files"

_SWEEP_SECONDS = 60
_SWEEP_FILES = 20
_ABANDONED_SECONDS = 15 * 60

_UNUSED = select(hashes.c.sha256).where(~exists().where(files.c.sha256 == hashes.c.sha256))


@dataclass(frozen=True)
class Received:
    """Whole and on disk, but not yet kept."""

    path: Path
    sha256: str
    size: int


class FileFolder:
    def __init__(self, data_dir: Path) -> None:
        self.data_dir = data_dir
        self._root = data_dir / FOLDER_NAME
        self._incoming = self._root / "incoming"
        self._is_due = asyncio.Event()

    def path(self, sha256: str) -> Path:
        return self._root / sha256[:2] / sha256

    @contextlib.asynccontextmanager
    async def receiving(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[Received]:
        """What is not given to `keep` within the block is thrown away."""
        with _explaining():
            self._incoming.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(dir=self._incoming)
        try:
            digest = hashlib.sha256()
            with _explaining(), open(descriptor, "wb") as file:

                def write(chunk: bytes) -> None:
                    digest.update(chunk)
                    file.write(chunk)

                async for chunk in chunks:
                    await asyncio.to_thread(write, chunk)
                file.flush()
                await asyncio.to_thread(os.fsync, descriptor)
                size = file.tell()
            yield Received(Path(name), digest.hexdigest(), size)
        finally:
            await asyncio.to_thread(Path(name).unlink, missing_ok=True)

    async def expect(self, database: Database, received: Received) -> None:
        """For just before the write that keeps a file, so that the sweep finds it if that never commits.

        One that is on the disk already is either listed or another database's.
        """
        if not self.path(received.sha256).exists():
            await database.write(partial(_list, received.sha256))

    def keep(self, connection: Connection, received: Received) -> None:
        """For the end of the write that adds a row to `files`."""
        _list(received.sha256, connection)  # a sweep may have come between
        target = self.path(received.sha256)
        with _explaining():
            target.parent.mkdir(exist_ok=True)
            received.path.replace(target)
            for folder in (target.parent, self._root):
                sync_folder(folder)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """No file is removed meanwhile, by any process."""
        with locked(self._root, fcntl.LOCK_SH):
            yield

    def sweep_soon(self) -> None:
        self._is_due.set()

    async def keep_sweeping(self, database: Database) -> None:
        """Until cancelled, remove the files that nobody has any longer."""
        while True:
            self._is_due.clear()
            try:
                await self.sweep(database)
            except (StoreError, OSError) as error:
                logger.warning("Deleted files could not be removed from the disk. %s", error)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._is_due.wait(), _SWEEP_SECONDS)

    async def sweep(self, database: Database) -> None:
        """The search goes through all the hashes, so it is a read, which holds up no write."""

        def remove(found: list[str], connection: Connection) -> None:
            unused = connection.scalars(_UNUSED.where(hashes.c.sha256.in_(found))).all()
            for sha256 in unused:  # first, since a full disk may refuse the database's write
                self.path(sha256).unlink(missing_ok=True)
            connection.execute(delete(hashes).where(hashes.c.sha256.in_(unused)))

        await asyncio.to_thread(self._remove_abandoned)
        with contextlib.suppress(BlockingIOError):
            while rows := await database.rows(_UNUSED.limit(_SWEEP_FILES)):
                with locked(self._root, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    await database.write(partial(remove, [row.sha256 for row in rows]))

    def _remove_abandoned(self) -> None:
        """A server that was killed leaves the uploads that were under way."""
        for path in self._incoming.glob("*"):
            with contextlib.suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()


def _list(sha256: str, connection: Connection) -> None:
    if not connection.scalar(select(exists().where(hashes.c.sha256 == sha256))):
        connection.execute(insert(hashes).values(sha256=sha256))


@contextlib.contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise StoreFull(
                "The server's disk is full, so the file was not stored. Its owner must free some space."
            ) from error
        raise StoreError(f"The server could not store the file: {error.strerror or error}.") from error
