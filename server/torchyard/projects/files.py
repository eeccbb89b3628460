"""People's large files. The same bytes lie on the disk once, but count against each person who has them."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from sqlalchemy import Connection, Row, insert, select

from torchyard.accounts.quotas import add_item, check_disk, check_room
from torchyard.db import StoreError, items
from torchyard.db.database import Database
from torchyard.db.files import FileFolder, Received
from torchyard.db.tables import files
from torchyard.http.problems import Problem
from torchyard.projects.manifests import Entry
from torchyard.projects.problems import NoSuchFile
from torchyard.projects.settings import ProjectSettings
from torchyard.projects.tables import file_uses
from torchyard.projects.uses import Uses

KIND = "file"

_UPLOADS_AT_ONCE = 2


def _uses(connection: Connection, person: str, sha256: str) -> Sequence[Row[Any]]:
    query = select(file_uses).join(files, files.c.id == file_uses.c.file)
    return connection.execute(query.where(files.c.sha256 == sha256, files.c.person == person)).all()


class Files:
    def __init__(self, database: Database, folder: FileFolder, limits: ProjectSettings) -> None:
        self._database, self._folder, self._limits = database, folder, limits
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def add(self, person: str, key: str, path: str, size: int, chunks: AsyncIterator[bytes]) -> Entry:
        """Keeps a file of `size` bytes for a project, which its next save may then name."""

        def write(connection: Connection, received: Received) -> None:
            held = _uses(connection, person, received.sha256)
            file = held[0].file if held else secrets.token_hex(16)
            if not held:
                check_room(connection, self._limits, person, KIND, received.size)
                add_item(connection, self._limits, {}, id=file, kind=KIND, person=person)
                items.grow(connection, file, received.size)
                row = {"id": file, "sha256": received.sha256, "person": person, "size": received.size}
                connection.execute(insert(files), row)
            Uses(connection, person, key, self._limits.history_files_bytes).upload(file, path)
            self._folder.keep(connection, received)

        async with self._turns.setdefault(person, asyncio.Semaphore(_UPLOADS_AT_ONCE)):
            await self.check_room(person, size)
            check_disk(self._folder.data_dir, self._limits, size)
            async with self._folder.receiving(self._while_disk_has_room(chunks, size)) as received:
                await self._folder.expect(self._database, received)
                await self._database.write(lambda connection: write(connection, received))
        self._folder.sweep_soon()
        return Entry(received.sha256, received.size)

    async def check_room(self, person: str, size: int) -> None:
        await self._database.read(lambda connection: check_room(connection, self._limits, person, KIND, size))

    async def _while_disk_has_room(self, chunks: AsyncIterator[bytes], left: int) -> AsyncIterator[bytes]:
        """Many uploads may have begun when there was room for one."""
        async for chunk in chunks:
            check_disk(self._folder.data_dir, self._limits, left)
            left -= len(chunk)
            yield chunk

    async def find(self, person: str, sha256: str, key_pattern: str = "") -> Path:
        """The file, if a project of theirs uses it whose key matches."""
        held = await self._database.read(lambda connection: _uses(connection, person, sha256))
        if not any(re.match(key_pattern, use.key) for use in held):
            raise NoSuchFile("There is no such file. A history keeps only a project's last large files.")
        if not (path := self._folder.path(sha256)).is_file():
            raise StoreError(
                "That file is missing from the server's data folder. Servers with one database must share that too."
            )
        return path

    async def remove(self, person: str, sha256: str) -> None:
        def write(connection: Connection) -> None:
            held = _uses(connection, person, sha256)
            for use in held:
                if use.state == "current":
                    raise Problem(409, "in-use", f"A project has that file, as {use.path}. Delete it there.")
            items.remove(connection, *(use.file for use in held))

        await self._database.write(write)
        self._folder.sweep_soon()
