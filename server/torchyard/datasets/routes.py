"""A run asks for a standard data set. Its ticket is the body, so that the sandbox needs no preflight."""

import asyncio
import time
from typing import Any

from fastapi import APIRouter, Request

from torchyard.datasets.standard import STANDARD, StandardSets
from torchyard.http.bodies import read_body
from torchyard.http.features import Injected
from torchyard.http.problems import Problem
from torchyard.runs.problems import no_such_run
from torchyard.runs.registry import Runs

router = APIRouter(include_in_schema=False)

_MAX_TICKET_BYTES = 256
_WAIT_SECONDS = 0.5
_POLL_SECONDS = 0.02


@router.post("/runs/{run_id}/datasets/{name}")
async def download_dataset(
    run_id: str, name: str, request: Request, runs: Injected[Runs], standard_sets: Injected[StandardSets]
) -> dict[str, Any]:
    run = runs.get(run_id)
    if run is None or not run.admits(await read_body(request, _MAX_TICKET_BYTES)) or run.ending is not None:
        raise no_such_run()
    if name not in STANDARD:
        raise Problem(404, "no-such-dataset", f"The server downloads only {', '.join(STANDARD)}.")
    run.last_heard = time.monotonic()  # a long download is no idleness
    download = standard_sets.start(name)
    deadline = time.monotonic() + _WAIT_SECONDS
    while not download.done() and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
    return standard_sets.progress(name, download)
