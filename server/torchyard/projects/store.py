"""Saves and reads projects. A save never replaces something that its writer has not seen."""

import secrets
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, delete, exists, func, insert, select, update

from torchyard.accounts.quotas import add_item, check_room
from torchyard.accounts.rates import RateLimit
from torchyard.db import StoreFull, items, tables
from torchyard.db.database import Database
from torchyard.db.files import FileFolder
from torchyard.http.bodies import check_size
from torchyard.projects import contents, history, kept_runs, uses
from torchyard.projects.bodies import ProjectSave, Save
from torchyard.projects.manifests import Entry, Manifest
from torchyard.projects.problems import Conflict, MissingFiles, NoSuchProject, ProjectDeleted
from torchyard.projects.settings import SMALL_FILES_BYTES, ProjectSettings
from torchyard.projects.tables import deleted, projects
from torchyard.settings import MIB

KIND = "project"
MAX_READ_BYTES = 32 * MIB

_CHANGED = "This project has been saved from another place meanwhile. Fetch it, and merge."


@dataclass(frozen=True)
class Stored:
    """One version of a project."""

    project: Row[Any]
    saved: float
    manifest: Manifest
    lost: Collection[str] = ()
    """The hashes of its large files that are kept no longer."""


def _is(table: Table, person: str, key: str) -> ColumnElement[bool]:
    return (table.c.person == person) & (table.c.key == key)


def _find(connection: Connection, person: str, key: str) -> Row[Any] | None:
    return connection.execute(select(projects).where(_is(projects, person, key))).first()


def _get(connection: Connection, person: str, key: str) -> Row[Any]:
    if project := _find(connection, person, key):
        return project
    if connection.scalar(select(exists().where(_is(deleted, person, key)))):
        raise ProjectDeleted("That project has been deleted.")
    raise NoSuchProject("There is no such project.")


def _version(connection: Connection, project: Row[Any], number: int) -> Row[Any]:
    if found := history.version(connection, project.id, number):
        return found
    raise NoSuchProject(f"The project has no version {number}.")


def _follows(save: ProjectSave, project: Row[Any]) -> bool:
    """A writer has seen its own last save, even if the answer was lost. An older one may arrive late."""
    if save.writer == project.writer:
        return bool(save.sequence > project.sequence)
    return bool(save.base == project.revision)


def _manifest(
    connection: Connection, person: str, item: str, save: Save
) -> tuple[Manifest, dict[str, bytes]]:
    """Also gives the contents that the project does not hold yet."""
    wanted = set(save.hashes.values())
    sizes = contents.sizes(connection, item, wanted)
    new = {sha256: content for sha256, content in save.contents.items() if sha256 not in sizes}
    sizes |= {sha256: len(content) for sha256, content in new.items()}
    if large := wanted - sizes.keys():
        sizes |= uses.sizes(connection, person, large)
    if missing := {path: sha256 for path, sha256 in save.hashes.items() if sha256 not in sizes}:
        raise MissingFiles(missing)
    files = {path: Entry(sha256, sizes[sha256]) for path, sha256 in save.hashes.items()}
    refusal = f"A project's files of up to 2 MiB may come to {SMALL_FILES_BYTES // MIB} MiB together."
    check_size(sum(entry.size for entry in files.values() if not entry.is_large), SMALL_FILES_BYTES, refusal)
    given = save.fields
    return Manifest(given.name, given.entry, given.args, given.origin, given.folders, files), new


class Projects:
    def __init__(self, database: Database, folder: FileFolder, limits: ProjectSettings) -> None:
        self._database, self._folder, self._limits = database, folder, limits
        self.rate = RateLimit(limits.saves_a_minute, "saves", "TORCHYARD_SAVES_A_MINUTE")

    async def listing(self, person: str) -> tuple[Sequence[Row[Any]], Sequence[str]]:
        """The projects, last saved first, and the keys of the deleted ones."""
        query = select(projects, tables.items.c.size).join_from(projects, tables.items)
        query = query.where(projects.c.person == person).order_by(projects.c.saved.desc())
        gone = select(deleted.c.key).where(deleted.c.person == person)
        return await self._database.read(
            lambda connection: (connection.execute(query).all(), connection.scalars(gone).all())
        )

    async def get(self, person: str, key: str, number: int | None = None) -> Stored:
        """As it is now, or as it was in that version."""

        def read(connection: Connection) -> Stored:
            project = _get(connection, person, key)
            version = _version(connection, project, project.version if number is None else number)
            manifest = Manifest.decode(version.manifest)
            if number is None:
                return Stored(project, project.saved, manifest)
            large = manifest.large_paths().keys()
            return Stored(
                project, version.saved, manifest, large - uses.sizes(connection, person, large).keys()
            )

        return await self._database.read(read)

    async def contents(self, person: str, key: str, hashes: Collection[str]) -> dict[str, bytes]:
        """Leaves out those that the project does not hold."""

        def read(connection: Connection) -> dict[str, bytes]:
            item = _get(connection, person, key).id
            refusal = f"Ask for at most {MAX_READ_BYTES // MIB} MiB of files at a time."
            check_size(sum(contents.sizes(connection, item, hashes).values()), MAX_READ_BYTES, refusal)
            return contents.read(connection, item, hashes)

        return await self._database.read(read)

    async def versions(self, person: str, key: str, before: int, limit: int) -> Sequence[Row[Any]]:
        return await self._database.read(
            lambda connection: history.listing(connection, _get(connection, person, key).id, before, limit)
        )

    async def save(self, person: str, key: str, save: Save) -> Stored:
        stored, has_other_large_files = await self._database.write(
            lambda connection: self._save(connection, person, key, save)
        )
        if has_other_large_files:
            self._folder.sweep_soon()
        return stored

    async def remove(self, person: str, key: str, base: str | None) -> None:
        """With its history and its runs. With `base`, only if that is still its revision."""

        def write(connection: Connection) -> None:
            if project := _find(connection, person, key):
                if base not in (None, project.revision):
                    raise Conflict(_CHANGED)
                items.remove(connection, project.id)
                connection.execute(insert(deleted).values(person=person, key=key, time=time.time()))
                own = deleted.c.person == person
                newest = select(deleted.c.key).where(own).order_by(deleted.c.time.desc())
                forgotten = deleted.c.key.not_in(newest.limit(self._limits.projects_a_person))
                connection.execute(delete(deleted).where(own, forgotten))
            kept_runs.remove_all(connection, person, key)
            self._uses(connection, person, key).drop("uploaded", "current", "former")

        await self._database.write(write)
        self._folder.sweep_soon()

    async def clear_history(self, person: str, key: str) -> None:
        def write(connection: Connection) -> None:
            project = _get(connection, person, key)
            freed = history.clear(connection, project.id, _version(connection, project, project.version))
            items.grow(connection, project.id, -freed)
            self._uses(connection, person, key).drop("former")

        await self._database.write(write)
        self._folder.sweep_soon()

    def _save(self, connection: Connection, person: str, key: str, save: Save) -> tuple[Stored, bool]:
        given, project = save.fields, _find(connection, person, key)
        last = _version(connection, project, project.version) if project else None
        earlier = Manifest.decode(last.manifest) if last else None
        if project and earlier and not _follows(given, project):
            is_repeat = (given.writer, given.sequence) == (project.writer, project.sequence)
            if is_repeat and _manifest(connection, person, project.id, save)[0] == earlier:
                return Stored(project, project.saved, earlier), False
            raise Conflict(_CHANGED)

        item = project.id if project else self._add(connection, person, key)
        manifest, new = _manifest(connection, person, item, save)
        # A browser knows a restored backup by a time that has gone back, so a clock that does must not show.
        saved = max(time.time(), project.saved + 0.001 if project else 0)
        number, growth = history.record(
            connection, item, last, earlier, manifest, new, now=saved, writer=given.writer, label=given.label
        )
        if growth > 0:
            check_room(connection, self._limits, person, KIND, growth)
        items.grow(connection, item, growth)
        has_other_large_files = manifest.large_paths() != (earlier.large_paths() if earlier else {})
        if has_other_large_files:
            self._uses(connection, person, key).follow(manifest)

        row = {"name": given.name, "writer": given.writer, "sequence": given.sequence, "version": number}
        row |= {"revision": secrets.token_hex(16), "saved": saved}
        write = (
            update(projects).where(projects.c.id == item).values(row)
            if project
            else insert(projects).values(id=item, person=person, key=key, **row)
        )
        return Stored(
            connection.execute(write.returning(projects)).one(), saved, manifest
        ), has_other_large_files

    def _add(self, connection: Connection, person: str, key: str) -> str:
        most = self._limits.projects_a_person
        if (connection.scalar(select(func.count()).where(projects.c.person == person)) or 0) >= most:
            raise StoreFull(
                f"One person may keep {most} projects (TORCHYARD_PROJECTS_A_PERSON). Delete some first."
            )
        item = secrets.token_hex(16)
        add_item(connection, self._limits, {}, id=item, kind=KIND, person=person)
        connection.execute(delete(deleted).where(_is(deleted, person, key)))
        return item

    def _uses(self, connection: Connection, person: str, key: str) -> uses.Uses:
        return uses.Uses(connection, person, key, self._limits.history_files_bytes)
