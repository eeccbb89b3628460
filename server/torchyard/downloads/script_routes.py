"""What a script asks for. Each request begins with its ticket."""

import asyncio
import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query, Request, Response

from torchyard.downloads.hosts import Hosts
from torchyard.downloads.scripts import ScriptDownloads, Scripts
from torchyard.downloads.unpacking import Unpacker
from torchyard.fetching.reader import POLL_SECONDS, WAIT_SECONDS
from torchyard.http.bodies import Strict, parse_model
from torchyard.http.features import service
from torchyard.http.problems import Problem
from torchyard.runs.problems import no_such_run
from torchyard.runs.registry import Runs
from torchyard.runs.run import Run
from torchyard.runs.tickets import admit_script
from torchyard.wire.downloads import PIECE_BYTES

router = APIRouter(prefix="/runs/{run_id}/downloads", include_in_schema=False)

_MAX_BODY_BYTES = 2**16

Sha256 = Annotated[str, Path(pattern="^[0-9a-f]{64}$")]


class Asked(Strict):
    url: str
    method: Literal["GET", "HEAD"] = "GET"
    revalidate: bool = False


@router.post("/sites")
async def list_sites(run_id: str, request: Request) -> list[str]:
    _, script, _ = await _admit(run_id, request)
    return script.reader.sites()


@router.post("/ask")
async def ask(run_id: str, request: Request) -> dict[str, Any]:
    """Waits a moment for the answer. A new question comes back at once, for the script to pass on."""
    run, script, body = await _admit(run_id, request)
    asked, question = parse_model(body, Asked), script.question
    deadline, pause = time.monotonic() + WAIT_SECONDS, POLL_SECONDS
    while True:
        state = script.poll(asked.method, asked.url, asked.revalidate)
        if state["state"] in ("ready", "failed") or time.monotonic() > deadline:
            return state
        if script.question not in (None, question):
            return state
        await asyncio.sleep(pause := pause * 1.3)
        if run.ending is not None:
            raise no_such_run()


@router.post("/files/{sha256}")
async def read_piece(
    run_id: str,
    sha256: Sha256,
    start: Annotated[int, Query(ge=0, le=2**60)],
    count: Annotated[int, Query(ge=0, le=PIECE_BYTES)],
    request: Request,
) -> Response:
    run, script, _ = await _admit(run_id, request)
    piece = await asyncio.to_thread(script.reader.read, sha256, start, count)
    if piece is None:
        raise Problem(404, "not-cached", "The file is no longer in the server's cache. Download it again.")
    await run.pace(len(piece))
    return Response(piece, media_type="application/octet-stream")


@router.post("/keep/{sha256}")
async def keep_file(run_id: str, sha256: Sha256, request: Request) -> bool:
    """Whether the file now stays in the cache until the run ends."""
    _, script, _ = await _admit(run_id, request)
    return script.reader.keep(sha256)


@router.post("/unpack/{sha256}")
async def unpack_archive(
    run_id: str, sha256: Sha256, store: str, kind: Literal["zip", "tar"], request: Request
) -> dict[str, Any]:
    """Waits a moment. The state is "unpacking", "failed", or "ready" with a file that the run now keeps."""
    run, script, _ = await _admit(run_id, request)
    runs, reader = service(request, Runs), script.reader
    if script.unpacking is None or script.unpacking[0] != (sha256, kind):
        archive = await runs.files.find(run_id, store, sha256)
        started = service(request, Unpacker).start(archive, sha256, kind, reader.person.id)
        script.unpacking = ((sha256, kind), started) if started else None
    if script.unpacking is None:
        await asyncio.sleep(WAIT_SECONDS)
        return {"state": "unpacking", "done": 0}
    unpacking, deadline = script.unpacking[1], time.monotonic() + WAIT_SECONDS
    while not unpacking.ended.is_set():
        if time.monotonic() > deadline:
            return {"state": "unpacking", "done": unpacking.done}
        await asyncio.sleep(WAIT_SECONDS / 10)
    script.unpacking = None
    if unpacking.sha256 is not None and run.ending is None:
        reader.grant(unpacking.sha256)
        if reader.keep(unpacking.sha256):
            size = reader.path_of(unpacking.sha256).stat().st_size
            return {"state": "ready", "sha256": unpacking.sha256, "size": size}
    return {"state": "failed"}


async def _admit(run_id: str, request: Request) -> tuple[Run, ScriptDownloads, bytes]:
    await service(request, Hosts).ready()
    run, person, body = await admit_script(run_id, request, _MAX_BODY_BYTES)
    return run, service(request, Scripts).of(run_id, person), body
