"""Starting and stopping runs. `relay` carries their traffic."""

import re
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, Request, Response

from torchyard.accounts.people import Caller, Person
from torchyard.api.services import Injected, Services
from torchyard.http.bodies import parse_object, read_body
from torchyard.http.problems import Problem
from torchyard.runs.registry import Queued, TooManyRuns

router = APIRouter()

_MAX_BODY_BYTES = 4096


@dataclass(frozen=True)
class StartedRun:
    id: str
    ticket: str
    backend: str


@dataclass(frozen=True)
class QueuedRun:
    id: str
    place: int
    detail: str
    state: Literal["queued"] = "queued"


def checked_run_id(value: object) -> str:
    if not (isinstance(value, str) and re.fullmatch("[0-9a-f]{32}", value)):
        raise Problem(422, "invalid-request", "A run's id is 32 lowercase hex digits.", field="id")
    return value


@router.post("/runs", status_code=201, responses={202: {"model": QueuedRun}})
async def start_run(
    request: Request, response: Response, caller: Caller, services: Injected
) -> StartedRun | QueuedRun:
    body = parse_object(await read_body(request, _MAX_BODY_BYTES))
    run_id = checked_run_id(body.get("id"))
    if body.get("build") != services.build.name:
        raise Problem(409, "stale-build", "The server was updated after this page loaded. Reload the page.")
    if not isinstance(queue := body.get("queue", False), bool):
        raise Problem(422, "invalid-request", "queue must be true or false.", field="queue")
    try:
        run = await services.runs.start(run_id, caller.id, queue=queue)
    except TooManyRuns as error:
        raise Problem(429, "too-many-runs", str(error)) from None
    if isinstance(run, Queued):
        response.status_code = 202
        return QueuedRun(run_id, run.place, run.detail)
    services.events.note("run_started", person=caller.id, id=run_id)
    if await request.is_disconnected():  # it left while it waited, and will never learn its ticket
        services.runs.stop(run_id)
    return StartedRun(run_id, run.ticket, services.pool.backend)


@router.post("/runs/{run_id}/rest", status_code=204)
async def rest_run(run_id: str, caller: Caller, services: Injected) -> None:
    """Says that the run's script has ended, so that it is the first to give its seat up."""
    if _may_manage(caller, run_id, services):
        services.runs.rest(run_id)


@router.delete("/runs/{run_id}", status_code=204)
async def stop_run(run_id: str, caller: Caller, services: Injected) -> None:
    if _may_manage(caller, run_id, services):
        services.runs.stop(run_id)


def _may_manage(caller: Person, run_id: str, services: Services) -> bool:
    """Someone else's run is treated as one that does not exist."""
    maker = services.runs.person_of(run_id)
    return maker is not None and caller.may_manage(maker)
