"""Saving projects, and reading them and their histories."""

import asyncio
import base64
import contextlib
import json
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from pydantic import BaseModel, Field

from torchyard.accounts.auth import Caller
from torchyard.accounts.uploads import Uploads
from torchyard.http.bodies import parse_model, read_body
from torchyard.http.features import Injected
from torchyard.http.openapi import json_body
from torchyard.http.trees import Binary
from torchyard.projects import bodies
from torchyard.projects.readers import Reader
from torchyard.projects.store import Projects, Stored

router = APIRouter(tags=["projects"])

Key = Annotated[str, Path(pattern=bodies.KEY)]

_MAX_VERSION = 2**31 - 1
_QUICK_BYTES = 2**17


class ProjectHeader(BaseModel):
    id: str
    name: str
    revision: str = Field(description="Changes with every save.")
    saved: float = Field(description="In seconds since 1970.")


class ListedProject(ProjectHeader):
    size: int = Field(description="With its history, and without its large files.")


class ProjectList(BaseModel):
    projects: list[ListedProject]
    deleted: list[str]


class StoredFile(BaseModel):
    path: str
    sha256: str
    size: int
    kept: bool = Field(description="False for a large file that has dropped out of the history.")


class StoredProject(ProjectHeader):
    writer: str
    sequence: int
    entry: str
    args: list[str]
    origin: str | None
    folders: list[str]
    files: list[StoredFile]


class FileContents(BaseModel):
    contents: dict[str, str | Binary] = Field(description="By hash.")


class ProjectVersion(BaseModel):
    number: int
    saved: float
    writer: str
    label: str | None
    changed: list[str] = Field(description="Up to 100 of the paths that differ from the version before.")


def _answer(stored: Stored) -> StoredProject:
    files = [
        StoredFile(path=path, sha256=sha256, size=size, kept=sha256 not in stored.lost)
        for path, (sha256, size) in stored.manifest.files.items()
    ]
    fields = stored.project._asdict() | asdict(stored.manifest)
    return StoredProject.model_validate(
        fields | {"id": stored.project.key, "saved": stored.saved, "files": files}
    )


def _spelt(content: bytes) -> str | Binary:
    with contextlib.suppress(UnicodeDecodeError):
        if 0 not in content:
            return content.decode()
    return Binary(base64=base64.b64encode(content).decode())


@router.get("/projects")
async def list_projects(projects: Injected[Projects], caller: Caller) -> ProjectList:
    """Yours, last saved first, and the ids of those that you have deleted."""
    rows, deleted = await projects.listing(caller.id)
    listed = [ListedProject.model_validate(row._asdict() | {"id": row.key}) for row in rows]
    return ProjectList(projects=listed, deleted=list(deleted))


@router.get("/projects/{id}")
async def get_project(id: Key, projects: Injected[Projects], reader: Reader) -> StoredProject:
    return _answer(await projects.get(reader.owner_of(id), id))


@router.put("/projects/{id}", openapi_extra=json_body(bodies.ProjectSave))
async def save_project(
    id: Key, request: Request, projects: Injected[Projects], uploads: Injected[Uploads], caller: Caller
) -> StoredProject:
    """Make or change a project. It is refused if another writer has saved since `base`."""
    projects.rate.spend(caller.id)
    # A keystroke's save must not wait behind anyone's upload.
    is_quick = int(request.headers.get("content-length", _QUICK_BYTES)) < _QUICK_BYTES
    async with contextlib.nullcontext() if is_quick else uploads.slot(caller):
        body = await read_body(request, _QUICK_BYTES if is_quick else bodies.MAX_BODY_BYTES)
        save = bodies.check_save(body) if is_quick else await asyncio.to_thread(bodies.check_save, body)
        return _answer(await projects.save(caller.id, id, save))


@router.delete("/projects/{id}", status_code=204)
async def delete_project(
    id: Key,
    projects: Injected[Projects],
    caller: Caller,
    base: Annotated[str | None, Query(description="Refuse unless this is still its revision.")] = None,
) -> None:
    """For good, with its history, its runs and the large files that only it has."""
    await projects.remove(caller.id, id, base)


@router.post("/projects/{id}/contents", openapi_extra=json_body(bodies.Hashes))
async def read_contents(
    id: Key, request: Request, projects: Injected[Projects], reader: Reader
) -> FileContents:
    """Small files of any of its versions. It changes nothing, and is a POST to have room for the hashes."""
    hashes = parse_model(await read_body(request, _QUICK_BYTES), bodies.Hashes).hashes
    contents = await projects.contents(reader.owner_of(id), id, hashes)
    return FileContents(contents={sha256: _spelt(content) for sha256, content in contents.items()})


@router.get("/projects/{id}/versions")
async def list_versions(
    id: Key,
    projects: Injected[Projects],
    caller: Caller,
    before: Annotated[int, Query(ge=1, le=_MAX_VERSION)] = _MAX_VERSION,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> list[ProjectVersion]:
    """Newest first. The first is the project as it is now."""
    rows = await projects.versions(caller.id, id, before, limit)
    return [
        ProjectVersion.model_validate(row._asdict() | {"changed": json.loads(row.changed)}) for row in rows
    ]


@router.get("/projects/{id}/versions/{number}")
async def get_version(
    id: Key, number: Annotated[int, Path(ge=1, le=_MAX_VERSION)], projects: Injected[Projects], caller: Caller
) -> StoredProject:
    """To restore it, save its files by their hashes."""
    return _answer(await projects.get(caller.id, id, number))


@router.delete("/projects/{id}/versions", status_code=204)
async def clear_history(id: Key, projects: Injected[Projects], caller: Caller) -> None:
    """Frees the room of every version but the last."""
    await projects.clear_history(caller.id, id)
