"""Which projects use a person's large files. Each function is part of a transaction.

A file is *uploaded* for a project, *current* while the project has it, and *former* once it has been replaced
or deleted there. A person keeps a file while any project uses it in one of those ways.
"""

import time
from collections import Counter
from collections.abc import Collection
from typing import Literal

from sqlalchemy import ColumnElement, Connection, delete, exists, insert, select, update

from torchyard.db import items
from torchyard.db.tables import files
from torchyard.projects.manifests import Manifest
from torchyard.projects.tables import file_uses

State = Literal["uploaded", "current", "former"]

FORMER_FILES_A_PATH = 3


def sizes(connection: Connection, person: str, hashes: Collection[str]) -> dict[str, int]:
    """Of those that the person has."""
    query = select(files.c.sha256, files.c.size).where(files.c.person == person, files.c.sha256.in_(hashes))
    return {row.sha256: row.size for row in connection.execute(query)}


class Uses:
    """Those of one project. Its history may keep `history_bytes` of former files."""

    def __init__(self, connection: Connection, person: str, key: str, history_bytes: int) -> None:
        self._connection, self._person, self._key = connection, person, key
        self._history_bytes = history_bytes
        self._own = (file_uses.c.person == person) & (file_uses.c.key == key)

    def upload(self, file: str, path: str) -> None:
        self._retire(file_uses.c.state == "uploaded", file_uses.c.path == path)
        is_current = exists().where(self._own, file_uses.c.file == file, file_uses.c.state == "current")
        if not self._connection.scalar(select(is_current)):
            self._set(file, path, "uploaded")
        self._trim()

    def follow(self, manifest: Manifest) -> None:
        paths = manifest.large_paths()
        self._retire(file_uses.c.state == "current")
        query = select(files).where(files.c.person == self._person, files.c.sha256.in_(paths))
        for file in self._connection.execute(query).all():
            self._set(file.id, paths[file.sha256], "current")
        self._trim()

    def drop(self, *states: State) -> None:
        self._drop(file_uses.c.state.in_(states))

    def _retire(self, *conditions: ColumnElement[bool]) -> None:
        change = update(file_uses).where(self._own, *conditions)
        self._connection.execute(change.values(state="former", since=time.time()))

    def _set(self, file: str, path: str, state: State) -> None:
        self._connection.execute(delete(file_uses).where(self._own, file_uses.c.file == file))
        row = {"file": file, "key": self._key, "person": self._person, "path": path, "state": state}
        self._connection.execute(insert(file_uses), {**row, "since": time.time()})

    def _trim(self) -> None:
        """Those that left last all stay, whatever their size, so that deleting a folder can be undone."""
        query = select(file_uses, files.c.size).join(files, files.c.id == file_uses.c.file)
        query = query.where(self._own, file_uses.c.state == "former").order_by(file_uses.c.since.desc())
        former = self._connection.execute(query).all()
        kept_bytes, at_path, dropped = 0, Counter[str](), []
        for use in former:
            at_path[use.path] += 1
            fits = at_path[use.path] <= FORMER_FILES_A_PATH and kept_bytes + use.size <= self._history_bytes
            if fits or use.since == former[0].since:
                kept_bytes += use.size
            else:
                dropped.append(use.file)
        if dropped:
            self._drop(file_uses.c.file.in_(dropped))

    def _drop(self, which: ColumnElement[bool]) -> None:
        ending = delete(file_uses).where(self._own, which).returning(file_uses.c.file)
        ended = set(self._connection.scalars(ending))
        used = self._connection.scalars(select(file_uses.c.file).where(file_uses.c.file.in_(ended)))
        items.remove(self._connection, *ended.difference(used))
