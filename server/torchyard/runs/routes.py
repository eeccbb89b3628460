"""Starting and stopping runs. `relay` carries their traffic."""

import re
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, Request, Response

from torchyard.accounts.auth import Caller, bearer_token, hash_of
from torchyard.accounts.events import Events
from torchyard.accounts.people import Person
from torchyard.assets.build import Build
from torchyard.assets.pages import check_build
from torchyard.http.bodies import parse_object, read_body
from torchyard.http.features import Injected
from torchyard.http.problems import Problem
from torchyard.runs.registry import Queued, Runs
from torchyard.runs.seats import Origin

router = APIRouter(tags=["runs"])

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
    request: Request,
    response: Response,
    caller: Caller,
    build: Injected[Build],
    runs: Injected[Runs],
    events: Injected[Events],
) -> StartedRun | QueuedRun:
    body = parse_object(await read_body(request, _MAX_BODY_BYTES))
    run_id = checked_run_id(body.get("id"))
    check_build(body.get("build"), build, 409)
    if not isinstance(queue := body.get("queue", False), bool):
        raise Problem(422, "invalid-request", "queue must be true or false.", field="queue")
    if not isinstance(project := body.get("project", ""), str):
        raise Problem(422, "invalid-request", "project must be a project's id.", field="project")
    origin = Origin(hash_of(bearer_token(request.headers)), project)
    for check in runs.checks:
        await check(caller.id, origin)
    run = await runs.start(run_id, caller.id, queue=queue, origin=origin)
    if isinstance(run, Queued):
        response.status_code = 202
        return QueuedRun(run_id, run.place, run.detail)
    events.note("run_started", person=caller.id, id=run_id)
    if await request.is_disconnected():  # it left while it waited, and will never learn its ticket
        runs.stop(run_id)
    return StartedRun(run_id, run.ticket, runs.pool.backend)


@router.post("/runs/{run_id}/rest", status_code=204)
async def rest_run(run_id: str, caller: Caller, runs: Injected[Runs]) -> None:
    """Says that the run's script has ended, so that it gives its seat to any run that waits."""
    if _may_manage(caller, run_id, runs):
        runs.rest(run_id)


@router.delete("/runs/{run_id}", status_code=204)
async def stop_run(run_id: str, caller: Caller, runs: Injected[Runs]) -> None:
    if _may_manage(caller, run_id, runs):
        runs.stop(run_id)


def _may_manage(caller: Person, run_id: str, runs: Runs) -> bool:
    """Someone else's run is treated as one that does not exist."""
    maker = runs.person_of(run_id)
    return maker is not None and caller.may_manage(maker)
