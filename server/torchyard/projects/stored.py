"""Projects and large files, as the list of what takes the room shows and deletes them."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from torchyard.db import tables
from torchyard.db.database import Database
from torchyard.http.stored import Label, StoredKind
from torchyard.projects import files, store
from torchyard.projects.tables import file_uses, projects

_NOTES = {
    "current": "In “{}”. Delete it there first",
    "former": "Only in the history of “{}”",
    "uploaded": "In no project",
}
"""Of a file's uses, the first here is the one that is told."""


def stored_kinds(database: Database, kept: store.Projects, large: files.Files) -> dict[str, StoredKind]:
    async def remove_project(item: str) -> None:
        for row in await database.rows(select(projects).where(projects.c.id == item)):
            await kept.remove(row.person, row.key, None)

    async def remove_file(item: str) -> None:
        for row in await database.rows(select(tables.files).where(tables.files.c.id == item)):
            await large.remove(row.person, row.sha256)

    return {
        store.KIND: StoredKind("Projects", _project_labels, remove_project, is_private=True),
        files.KIND: StoredKind("Large files", _file_labels, remove_file, is_private=True),
    }


def _project_labels(connection: Connection, ids: Sequence[str]) -> dict[str, Label]:
    rows = connection.execute(select(projects).where(projects.c.id.in_(ids)))
    return {row.id: Label(row.name, "With its history, but not its large files", key=row.key) for row in rows}


def _file_labels(connection: Connection, ids: Sequence[str]) -> dict[str, Label]:
    its_project = (projects.c.person == file_uses.c.person) & (projects.c.key == file_uses.c.key)
    query = select(file_uses, tables.files.c.sha256, projects.c.name).select_from(file_uses)
    query = query.join(tables.files, tables.files.c.id == file_uses.c.file).outerjoin(projects, its_project)
    uses = connection.execute(query.where(file_uses.c.file.in_(ids))).all()
    labels: dict[str, Label] = {}
    for use in sorted(uses, key=lambda use: list(_NOTES).index(use.state)):
        note = _NOTES[use.state if use.name is not None else "uploaded"].format(use.name)
        labels.setdefault(use.file, Label(use.path, note, use.state != "current", use.sha256))
    return labels
