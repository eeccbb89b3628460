"""A run asks for a standard data set. Its ticket is the body, so that the sandbox needs no preflight."""

import asyncio
import time
from typing import Any

from fastapi import APIRouter, Request

from torchyard.datasets.standard import STANDARD, StandardSets
from torchyard.http.features import Injected
from torchyard.http.problems import Problem
from torchyard.runs.tickets import admit_script

router = APIRouter(include_in_schema=False)

_MAX_BODY_BYTES = 256
_WAIT_SECONDS = 0.5
_POLL_SECONDS = 0.02


@router.post("/runs/{run_id}/datasets/{name}")
async def download_dataset(
    run_id: str, name: str, request: Request, standard_sets: Injected[StandardSets]
) -> dict[str, Any]:
    await admit_script(run_id, request, _MAX_BODY_BYTES)
    if name not in STANDARD:
        raise Problem(404, "no-such-dataset", f"The server downloads only {', '.join(STANDARD)}.")
    download = standard_sets.start(name)
    deadline = time.monotonic() + _WAIT_SECONDS
    while not download.done() and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
    return standard_sets.progress(name, download)
