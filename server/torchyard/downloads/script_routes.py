"""What a script asks for. Each request begins with its ticket."""

import asyncio
import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query, Request, Response

from torchyard.downloads.hosts import Hosts
from torchyard.downloads.scripts import ScriptDownloads, Scripts
from torchyard.fetching.reader import POLL_SECONDS, WAIT_SECONDS
from torchyard.http.bodies import Strict, parse_model
from torchyard.http.features import service
from torchyard.http.problems import Problem
from torchyard.runs.problems import no_such_run
from torchyard.runs.run import Run
from torchyard.runs.tickets import admit_script
from torchyard.wire.downloads import PIECE_BYTES

router = APIRouter(prefix="/runs/{run_id}/downloads", include_in_schema=False)

_MAX_BODY_BYTES = 2**16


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
    sha256: Annotated[str, Path(pattern="^[0-9a-f]{64}$")],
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


async def _admit(run_id: str, request: Request) -> tuple[Run, ScriptDownloads, bytes]:
    await service(request, Hosts).ready()
    run, person, body = await admit_script(run_id, request, _MAX_BODY_BYTES)
    return run, service(request, Scripts).of(run_id, person), body
