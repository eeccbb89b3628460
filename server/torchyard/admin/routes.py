"""The seats, the log and the metrics."""

from typing import Any

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from torchyard.accounts.events import Events
from torchyard.accounts.people import Directory, Person, Role
from torchyard.http.features import Injected
from torchyard.http.problems import Problem
from torchyard.runs.registry import Runs
from torchyard.runs.seats import Kind, State
from torchyard.settings import Settings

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


class LoggedEvent(BaseModel):
    """A line of the log. A field that does not apply is left out, and each kind of event may have others."""

    model_config = ConfigDict(extra="allow")

    time: str
    event: str
    name: str | None
    person: str | SkipJsonSchema[None] = None
    reason: str | SkipJsonSchema[None] = None
    problem: str | SkipJsonSchema[None] = None
    status: int | SkipJsonSchema[None] = None
    limit: str | SkipJsonSchema[None] = None


@router.get("/seats")
async def get_seats(
    runs: Injected[Runs], directory: Injected[Directory], settings: Injected[Settings]
) -> Seats:
    """Every run and job that has a seat or waits for one."""
    unfinished = await runs.unfinished_jobs()
    seated = [
        SeatedRun.model_validate({**vars(entry), **vars(entry.usage), "role": Person(entry.person).role})
        for entry in runs.listing()
    ]
    listed = {run.id for run in seated}
    seated += [
        SeatedRun(id=job.id, kind="job", person=job.person, role=Person(job.person).role, state="queued")
        for job in unfinished
        if job.id not in listed and job.queued
    ]
    names = await directory.names({run.person for run in seated})
    for run in seated:
        run.name = names.get(run.person)
    capacity = runs.pool.capacity
    return Seats(
        backend=runs.pool.backend,
        seats=runs.seats,
        cores=capacity.cores,
        memory_bytes=capacity.memory_bytes,
        device_bytes=capacity.gpu_bytes,
        public=settings.public,
        runs=seated,
    )


@router.delete("/seats/{run_id}", status_code=204)
async def free_seat(run_id: str, runs: Injected[Runs]) -> None:
    """Stop anyone's run or job. A run is told who stopped it."""
    if job := next((job for job in await runs.unfinished_jobs() if job.id == run_id), None):
        await job.cancel()
    elif not runs.stop(run_id, _STOPPED):
        raise Problem(404, "no-such-run", "That run has already ended.")


@router.get("/events", response_model=None, responses={200: {"model": list[LoggedEvent]}})
async def list_events(events: Injected[Events], directory: Injected[Directory]) -> list[dict[str, Any]]:
    """The log's latest lines since the server started, newest first, with people's names."""
    recent = list(reversed(events.recent))
    names = await directory.names({event["person"] for event in recent if "person" in event})
    return [{**event, "name": names.get(event.get("person", ""))} for event in recent]


@metrics_router.get("/metrics")
async def metrics(events: Injected[Events]) -> Response:
    return Response(generate_latest(events.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
