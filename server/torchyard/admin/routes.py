"""The owner's view of the server: who holds the seats, what has happened, and the metrics."""

from typing import Any

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, Field

from torchyard.accounts.people import Person, Role
from torchyard.api.services import Injected
from torchyard.http.problems import Problem
from torchyard.runs.seats import Kind, State

router = APIRouter(tags=["owner"])
metrics_router = APIRouter(include_in_schema=False)

_STOPPED = "The server's owner stopped this run."


class SeatedRun(BaseModel):
    id: str
    kind: Kind
    person: str
    role: Role
    name: str | None = None
    state: State
    place: int | None = Field(default=None, description="In the queue, from 1.")
    age_seconds: float | None = Field(
        default=None, description="Null for a job that has not asked for a seat yet."
    )
    cpu_seconds: float = 0
    memory_bytes: int = 0
    device_bytes: int = 0
    threads: int = 0
    bytes_in: int = 0
    bytes_out: int = 0
    slowed: bool = False


class Seats(BaseModel):
    backend: str
    seats: int
    cores: int
    memory_bytes: int
    device_bytes: int
    public: bool
    runs: list[SeatedRun]


@router.get("/seats")
async def get_seats(services: Injected) -> Seats:
    """Every run and job that has a seat or waits for one."""
    unfinished = await services.jobs.store.unfinished()
    runs = [
        SeatedRun.model_validate({**vars(entry), **vars(entry.use), "role": Person(entry.person).role})
        for entry in services.runs.listing()
    ]
    listed = {run.id for run in runs}
    runs += [
        SeatedRun(id=job.id, kind="job", person=job.person, role=Person(job.person).role, state="queued")
        for job in unfinished
        if job.id not in listed and job.state == "queued"
    ]
    names = await services.links.names({run.person for run in runs})
    for run in runs:
        run.name = names.get(run.person)
    capacity = services.pool.capacity
    return Seats(
        backend=services.pool.backend,
        seats=services.runs.seats,
        cores=capacity.cores,
        memory_bytes=capacity.memory_bytes,
        device_bytes=capacity.gpu_bytes,
        public=services.settings.public,
        runs=runs,
    )


@router.delete("/seats/{run_id}", status_code=204)
async def free_seat(run_id: str, services: Injected) -> None:
    """Stop anyone's run or job. A run is told who stopped it."""
    if any(job.id == run_id for job in await services.jobs.store.unfinished()):
        await services.jobs.cancel(run_id)
    elif not services.runs.stop(run_id, _STOPPED):
        raise Problem(404, "no-such-run", "That run has already ended.")


@router.get("/events")
async def list_events(services: Injected) -> list[dict[str, Any]]:
    """The log's latest lines since the server started, newest first, with people's names."""
    events = list(reversed(services.events.recent))
    names = await services.links.names({event["person"] for event in events if "person" in event})
    return [{**event, "name": names.get(event.get("person", ""))} for event in events]


@metrics_router.get("/metrics")
async def metrics(services: Injected) -> Response:
    return Response(services.events.metrics(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
