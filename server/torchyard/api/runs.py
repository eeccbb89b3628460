"""Starting and stopping runs. `relay` carries their traffic."""

import re
from dataclasses import dataclass

from fastapi import APIRouter, Request

from torchyard.api.bodies import parse_object, read_body
from torchyard.api.problems import Problem
from torchyard.api.services import Injected

router = APIRouter()

_MAX_BODY_BYTES = 4096


@dataclass(frozen=True)
class StartedRun:
    id: str
    ticket: str
    backend: str


def checked_run_id(value: object) -> str:
    if not (isinstance(value, str) and re.fullmatch("[0-9a-f]{32}", value)):
        raise Problem(422, "invalid-request", "A run's id is 32 lowercase hex digits.", field="id")
    return value


@router.post("/runs", status_code=201)
async def start_run(request: Request, services: Injected) -> StartedRun:
    body = parse_object(await read_body(request, _MAX_BODY_BYTES))
    run_id = checked_run_id(body.get("id"))
    if body.get("build") != services.build.name:
        raise Problem(409, "stale-build", "The server was updated after this page loaded. Reload the page.")
    run = await services.runs.start(run_id)
    return StartedRun(run_id, run.ticket, services.pool.backend)


@router.delete("/runs/{run_id}", status_code=204)
async def stop_run(run_id: str, services: Injected) -> None:
    services.runs.stop(run_id)
