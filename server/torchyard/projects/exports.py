"""Downloads that go straight to the user's disk, of a large file or of a project with large files.

A browser sends no token with a download, so the page asks for an address that works once, for a minute.
"""

import secrets
import time
import zipfile
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Annotated, NamedTuple
from urllib.parse import quote

from anyio import from_thread
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from torchyard.accounts.auth import Caller
from torchyard.http.bodies import Strict, parse_model, read_body
from torchyard.http.features import Injected
from torchyard.http.problems import Problem
from torchyard.http.zips import ZipStream
from torchyard.projects.file_routes import BYTES, Download, Sha256
from torchyard.projects.files import Files
from torchyard.projects.routes import Key
from torchyard.projects.store import Projects
from torchyard.settings import MIB

router = APIRouter(include_in_schema=False)

_LIFE_SECONDS = 60
_WAITING_A_PERSON = 8
_SETTINGS_FILE = "torchyard.json"

Respond = Callable[[], Awaitable[Response]]


class _Waiting(NamedTuple):
    person: str
    expires: float
    respond: Respond


class Address(BaseModel):
    path: str


class _ZipRequest(Strict):
    settings: str | None = Field(description="The text of torchyard.json, if the zip needs one.")


class Exports:
    def __init__(self) -> None:
        self._waiting: dict[str, _Waiting] = {}

    def offer(self, person: str, respond: Respond) -> Address:
        now = time.monotonic()
        self._waiting = {secret: each for secret, each in self._waiting.items() if each.expires > now}
        if sum(each.person == person for each in self._waiting.values()) >= _WAITING_A_PERSON:
            raise Problem(
                429, "rate-limited", "Too many downloads have not begun yet. Try again in a minute."
            )
        secret = secrets.token_hex(16)
        self._waiting[secret] = _Waiting(person, now + _LIFE_SECONDS, respond)
        return Address(path=f"api/v1/exports/{secret}")

    async def take(self, secret: str) -> Response:
        waiting = self._waiting.pop(secret, None)
        if waiting is None or waiting.expires < time.monotonic():
            raise Problem(404, "no-such-export", "This address worked once. Download again from the page.")
        return await waiting.respond()


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(MIB):
            yield chunk


@router.post("/files/{sha256}/export")
async def export_file(
    sha256: Sha256,
    name: Annotated[str, Query(max_length=200)],
    exports: Injected[Exports],
    files: Injected[Files],
    caller: Caller,
) -> Address:
    path = await files.find(caller.id, sha256)

    async def respond() -> Response:
        return Download(path, headers=_attachment(name), media_type=BYTES)

    return exports.offer(caller.id, respond)


@router.post("/projects/{id}/export")
async def export_project(
    id: Key,
    request: Request,
    exports: Injected[Exports],
    projects: Injected[Projects],
    files: Injected[Files],
    caller: Caller,
) -> Address:
    settings = parse_model(await read_body(request, MIB), _ZipRequest).settings
    person = caller.id
    manifest = (await projects.get(person, id)).manifest
    large = {sha256: await files.find(person, sha256) for sha256 in manifest.large_paths()}

    def pieces() -> Iterator[bytes]:
        archive = ZipStream(zipfile.ZIP_STORED)
        # The small files first, since a later save may drop one from the store.
        for path, (sha256, size) in sorted(manifest.files.items(), key=lambda item: item[1].is_large):
            if sha256 in large:
                yield from archive.add_chunks(path, _chunks(large[sha256]), size)
            else:
                yield archive.add(path, from_thread.run(projects.contents, person, id, [sha256])[sha256])
        for folder in manifest.folders:
            yield archive.add(f"{folder}/", b"")
        if settings is not None:
            yield archive.add(_SETTINGS_FILE, settings.encode(errors="replace"))
        yield archive.finish()

    async def respond() -> Response:
        return StreamingResponse(pieces(), headers=_attachment(f"{manifest.name}.zip"), media_type=BYTES)

    return exports.offer(caller.id, respond)


@router.get("/exports/{secret}")
async def take_export(secret: str, exports: Injected[Exports]) -> Response:
    return await exports.take(secret)
