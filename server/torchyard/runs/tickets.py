"""Admits a script's own request. Its ticket comes before the body, so that the sandbox needs no preflight."""

import time

from fastapi import Request

from torchyard.http.bodies import read_body
from torchyard.http.features import service
from torchyard.runs.problems import no_such_run
from torchyard.runs.registry import Runs
from torchyard.runs.run import Run

TICKET_BYTES = 32


async def admit_script(run_id: str, request: Request, max_bytes: int) -> tuple[Run, str, bytes]:
    """The run, its person, and the rest of the body."""
    runs = service(request, Runs)
    body = await read_body(request, max_bytes)
    run, person = runs.get(run_id), runs.person_of(run_id)
    if run is None or person is None or not run.admits(body[:TICKET_BYTES]) or run.ending is not None:
        raise no_such_run()
    run.last_heard = time.monotonic()
    runs.note_work(run_id)  # a long download is no idleness
    return run, person, body[TICKET_BYTES:]
