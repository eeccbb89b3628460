"""A script's large files. web/src/worker/files/remote.ts and web/src/run/keeping.ts are the other ends.

The page's requests have its token. The script's begin their body with its ticket, so that the sandbox needs
no preflight.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from torchyard.accounts.auth import Caller
from torchyard.http.bodies import Strict, check_size, parse_model, read_body, stream_body
from torchyard.http.features import Injected
from torchyard.http.trees import MAX_FILES
from torchyard.projects import bodies
from torchyard.projects.file_routes import BYTES, check_upload
from torchyard.projects.files import Files
from torchyard.projects.grants import Grant, Grants, Upload, broken_off
from torchyard.runs.registry import Runs
from torchyard.runs.tickets import TICKET_BYTES
from torchyard.settings import MIB
from torchyard.wire.stored import PROJECT

router = APIRouter(include_in_schema=False, prefix="/runs/{run_id}/files")

_PIECE_BYTES = 8 * MIB
_WAIT_SECONDS = 5
_MAX_READABLE = 2 * MAX_FILES

Offset = Annotated[int, Query(ge=0, le=2**40)]
PieceSize = Annotated[int, Query(ge=0, le=_PIECE_BYTES)]


class _Answer(Strict):
    number: int
    refusal: str | None = Field(max_length=2000)
    project: str | None = Field(pattern=bodies.KEY)
    readable: list[bodies.Sha256] = Field(max_length=_MAX_READABLE)


@router.put("", status_code=204)
async def answer_script(run_id: str, request: Request, grants: Injected[Grants], caller: Caller) -> None:
    grant = grants.of_person(run_id, caller.id)
    answer = parse_model(await read_body(request, MIB), _Answer)
    grant.project, grant.readable = answer.project, frozenset(answer.readable)
    await grant.answer(answer.number, answer.refusal)


@router.get("")
async def list_written(run_id: str, grants: Injected[Grants], caller: Caller) -> dict[str, int]:
    return grants.of_person(run_id, caller.id).written


async def _admit(run_id: str, request: Request, grants: Grants) -> Grant:
    return grants.of_ticket(run_id, await read_body(request, TICKET_BYTES))


@contextlib.asynccontextmanager
async def _receiving(run_id: str, request: Request, grants: Grants) -> AsyncIterator[tuple[Grant, bytes]]:
    """The piece is read only after its ticket, and in the run's turn: a run has one in memory, a stranger none."""
    body, chunks = bytearray(), stream_body(request)
    while len(body) < TICKET_BYTES and (chunk := await anext(chunks, b"")):
        body += chunk
    grant = grants.of_ticket(run_id, bytes(body[:TICKET_BYTES]))
    del body[:TICKET_BYTES]
    async with grant.turn:
        async for chunk in chunks:
            body += chunk
            check_size(len(body), _PIECE_BYTES)
        yield grant, bytes(body)


async def _read(runs: Runs, run_id: str, store: str, sha256: str, start: int, count: int) -> bytes:
    path = await runs.files.find(run_id, store, sha256)

    def read() -> bytes:
        with path.open("rb") as file:
            file.seek(start)
            return file.read(count)

    return await asyncio.to_thread(read)


@router.post("/answer")
async def await_answer(
    run_id: str, number: int, request: Request, grants: Injected[Grants]
) -> dict[str, int | str | None]:
    grant = await _admit(run_id, request, grants)
    await grant.wait_for_answer(number, _WAIT_SECONDS)
    return {"answered": grant.answered, "refusal": grant.refusal}


@router.post("/read")
async def read_range(
    run_id: str,
    sha256: str,
    start: Offset,
    count: PieceSize,
    request: Request,
    grants: Injected[Grants],
    runs: Injected[Runs],
    store: str = PROJECT,
) -> Response:
    grant = await _admit(run_id, request, grants)
    async with grant.turn:
        piece = await _read(runs, run_id, store, sha256, start, count)
        if store != PROJECT and (run := runs.get(run_id)):
            await run.pace(len(piece))  # as any download is
        return Response(piece, media_type=BYTES)


@router.post("/room", status_code=204)
async def check_room(
    run_id: str, size: Offset, request: Request, grants: Injected[Grants], files: Injected[Files]
) -> None:
    grant = await _admit(run_id, request, grants)
    await files.check_room(grant.person, size)


@router.post("/write")
async def write_piece(
    run_id: str,
    path: str,
    size: Offset,
    start: Offset,
    request: Request,
    grants: Injected[Grants],
    files: Injected[Files],
    runs: Injected[Runs],
    source: str | None = None,
    store: str = PROJECT,
    offset: Offset = 0,
    count: PieceSize = 0,
) -> dict[str, int | str]:
    """The piece is the body, or `count` bytes of the stored file `source`, in which this one begins at `offset`."""
    async with _receiving(run_id, request, grants) as (grant, piece):
        if start == 0:
            check_upload(path, size)
            if grant.upload:
                grant.upload.cancel()
            grant.upload = Upload(size, partial(files.add, grant.person, grant.project_key(), path, size))
        if grant.upload is None:
            raise broken_off()
        if source is not None:
            piece = await _read(runs, run_id, store, source, offset + start, count)
        if (stored := await grant.upload.add(start, piece)) is None:
            return {}
    grant.written[stored.sha256] = stored.size
    return stored._asdict()
