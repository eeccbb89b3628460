"""The runs that the page keeps of each project, to compare them. Their summaries and contents are opaque here."""

import secrets
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, delete, exists, func, insert, select, update

from torchyard.accounts.quotas import add_item, check_room
from torchyard.accounts.rates import RateLimit
from torchyard.db import StoreFull, items
from torchyard.db.database import Database
from torchyard.projects.bodies import RunEdit, RunSave
from torchyard.projects.problems import NoSuchRun, ProjectDeleted, RunDeleted
from torchyard.projects.settings import RUNS_A_PROJECT, ProjectSettings
from torchyard.projects.tables import deleted, deleted_runs, kept_runs

KIND = "run"

_CONTENT = "content"
_DELETIONS_A_PERSON = 2000


def _of(table: Table, person: str, key: str) -> ColumnElement[bool]:
    return (table.c.person == person) & (table.c.key == key)


def _is(table: Table, person: str, key: str, run: str) -> ColumnElement[bool]:
    return _of(table, person, key) & (table.c.run == run)


def _find(connection: Connection, person: str, key: str, run: str) -> Row[Any] | None:
    return connection.execute(select(kept_runs).where(_is(kept_runs, person, key, run))).first()


def _get(connection: Connection, person: str, key: str, run: str) -> Row[Any]:
    if found := _find(connection, person, key, run):
        return found
    raise NoSuchRun("The project has no such run.")


def _check_project(connection: Connection, person: str, key: str) -> None:
    if connection.scalar(select(exists().where(_of(deleted, person, key)))):
        raise ProjectDeleted("That project has been deleted.")


def _check_may_join(connection: Connection, person: str, key: str, run: str) -> None:
    _check_project(connection, person, key)
    if connection.scalar(select(exists().where(_is(deleted_runs, person, key, run)))):
        raise RunDeleted("That run has been deleted.")
    if (connection.scalar(select(func.count()).where(_of(kept_runs, person, key))) or 0) >= RUNS_A_PROJECT:
        raise StoreFull(f"A project keeps up to {RUNS_A_PROJECT} runs. Delete some first.")


def _note_deletion(connection: Connection, person: str, key: str, run: str) -> None:
    own, when = deleted_runs.c.person == person, deleted_runs.c.time
    oldest = select(when).where(own).order_by(when.desc()).offset(_DELETIONS_A_PERSON - 1).limit(1)
    connection.execute(delete(deleted_runs).where(own, when <= oldest.correlate(None).scalar_subquery()))
    connection.execute(delete(deleted_runs).where(_is(deleted_runs, person, key, run)))
    connection.execute(insert(deleted_runs).values(person=person, key=key, run=run, time=time.time()))


def remove_all(connection: Connection, person: str, key: str) -> None:
    """For a project that is being deleted."""
    items.remove(connection, *connection.scalars(select(kept_runs.c.id).where(_of(kept_runs, person, key))))


class KeptRuns:
    def __init__(self, database: Database, limits: ProjectSettings) -> None:
        self._database, self._limits = database, limits
        self.rate = RateLimit(limits.saves_a_minute, "saves of runs", "TORCHYARD_SAVES_A_MINUTE")

    async def listing(self, person: str, key: str) -> tuple[Sequence[Row[Any]], Sequence[str]]:
        """The runs, and the ids of those that have been deleted or moved away."""

        def read(connection: Connection) -> tuple[Sequence[Row[Any]], Sequence[str]]:
            _check_project(connection, person, key)
            runs = connection.execute(select(kept_runs).where(_of(kept_runs, person, key))).all()
            gone = select(deleted_runs.c.run).where(_of(deleted_runs, person, key))
            return runs, connection.scalars(gone).all()

        return await self._database.read(read)

    async def content(self, person: str, key: str, run: str) -> bytes:
        return await self._database.read(
            lambda connection: items.get_blob(connection, _get(connection, person, key, run).id, _CONTENT)
        )

    async def save(self, person: str, key: str, run: str, save: RunSave, content: bytes) -> None:
        summary = save.summary.encode()
        row = {"sequence": save.sequence, "summary": summary}

        def write(connection: Connection) -> None:
            found = _find(connection, person, key, run)
            if found and save.sequence <= found.sequence:
                return
            item = found.id if found else secrets.token_hex(16)
            if found:
                connection.execute(update(kept_runs).where(kept_runs.c.id == item).values(row))
            else:
                _check_may_join(connection, person, key, run)
                add_item(connection, self._limits, {}, id=item, kind=KIND, person=person)
                first = {"person": person, "key": key, "run": run, "name": save.name, "tick": save.tick}
                connection.execute(insert(kept_runs).values(id=item, **first, **row))
            growth = len(summary) - (len(found.summary) if found else 0)
            needed = growth + len(content) - items.blob_size(connection, item, _CONTENT)
            check_room(connection, self._limits, person, KIND, needed)
            items.grow(connection, item, growth)
            items.put_blob(connection, item, _CONTENT, content)

        await self._database.write(write)

    async def edit(self, person: str, key: str, run: str, edit: RunEdit) -> None:
        def write(connection: Connection) -> None:
            item = _get(connection, person, key, run).id
            changes = edit.model_dump(exclude={"project"}, exclude_none=True)
            if edit.project is not None and edit.project != key:
                _note_deletion(connection, person, key, run)
                if _find(connection, person, edit.project, run):
                    return items.remove(connection, item)
                _check_may_join(connection, person, edit.project, run)
                changes["key"] = edit.project
            if changes:
                connection.execute(update(kept_runs).where(kept_runs.c.id == item).values(changes))

        await self._database.write(write)

    async def remove(self, person: str, key: str, run: str) -> None:
        """One that is not there yet is refused when it comes."""

        def write(connection: Connection) -> None:
            if found := _find(connection, person, key, run):
                items.remove(connection, found.id)
            _note_deletion(connection, person, key, run)

        await self._database.write(write)
