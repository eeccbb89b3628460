"""Projects, their runs and large files, as the list of what takes the room shows and deletes them."""

from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from torchyard.db import tables
from torchyard.db.database import Database
from torchyard.http.stored import Label, StoredKind
from torchyard.projects import files, kept_runs, store
from torchyard.projects.tables import file_uses, projects
from torchyard.projects.tables import kept_runs as runs

_NOTES = {
    "current": "In “{}”. Delete it there first",
    "former": "Only in the history of “{}”",
    "uploaded": "In no project",
}
"""Of a file's uses, the first here is the one that is told."""


def stored_kinds(
    database: Database, kept: store.Projects, large: files.Files, compared: kept_runs.KeptRuns
) -> dict[str, StoredKind]:
    async def remove_project(item: str) -> None:
        for row in await database.rows(select(projects).where(projects.c.id == item)):
            await kept.remove(row.person, row.key, None)

    async def remove_file(item: str) -> None:
        for row in await database.rows(select(tables.files).where(tables.files.c.id == item)):
            await large.remove(row.person, row.sha256)

    async def remove_run(item: str) -> None:
        for row in await database.rows(select(runs).where(runs.c.id == item)):
            await compared.remove(row.person, row.key, row.run)

    return {
        kept_runs.KIND: StoredKind("Kept runs", _run_labels, remove_run, is_private=True),
        store.KIND: StoredKind("Projects", _project_labels, remove_project, is_private=True),
        files.KIND: StoredKind("Large files", _file_labels, remove_file, is_private=True),
    }


def _project_labels(connection: Connection, ids: Sequence[str]) -> dict[str, Label]:
    rows = connection.execute(select(projects).where(projects.c.id.in_(ids)))
    return {
        row.id: Label(row.name, "With its history, but not its runs and large files", key=row.key)
        for row in rows
    }


def _run_labels(connection: Connection, ids: Sequence[str]) -> dict[str, Label]:
    its_project = (projects.c.person == runs.c.person) & (projects.c.key == runs.c.key)
    query = select(runs.c.id, runs.c.name, func.coalesce(projects.c.name, runs.c.key)).select_from(runs)
    rows = connection.execute(query.outerjoin(projects, its_project).where(runs.c.id.in_(ids)))
    return {item: Label(name or "A run", f"Of “{project}”") for item, name, project in rows}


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
