"""How a job is described: in a list, in full, and as a stream of events."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from torchyard.db import StoreError
from torchyard.jobs.runner import Jobs
from torchyard.jobs.store import Job, Reading, State
from torchyard.wire.jobs import LOSS_BYTES, Tier, listed_losses

_POLL_SECONDS = 1.0
_SILENT_SECONDS = 15.0
_EVENT_LOSSES = 8192


class JobError(BaseModel):
    type: str
    message: str
    field: str | None


class JobSummary(BaseModel):
    id: str
    title: str
    state: State
    step: int = Field(description="How many steps are done.")
    steps: int
    loss: float | str | None = Field(description="The latest loss.")
    checkpoint_step: int = Field(
        description="The step that `weights` gives, and that a restart goes on from."
    )
    tier: Tier | None = Field(description="How all its steps are taken. Null until that is decided.")
    stalled: str | None = Field(description="Why the job is waiting for the store, if it is.")
    error: JobError | None
    created: datetime
    ended: datetime | None
    expires: datetime | None


class JobResult(BaseModel):
    backend: str
    outputs: dict[str, Any] | None = Field(description="Null if too large to list: use `…/outputs`.")
    tensors: dict[str, Any] | None = Field(description="Null if too large to list: use `…/weights`.")


class WholeJob(JobSummary):
    losses: list[float | str]
    result: JobResult | None


def summarise(job: Job, jobs: Jobs) -> JobSummary:
    return JobSummary.model_validate(
        {
            **vars(job),
            "loss": listed_losses(job.last_loss)[0] if job.last_loss else None,
            "stalled": jobs.stalled.get(job.id),
            "error": job.error and json.loads(job.error),
        }
    )


def _text(summary: JobSummary) -> str:
    """In ASCII, since an error may quote half a surrogate pair."""
    fields = summary.model_dump(mode="json", exclude={"error"})
    return json.dumps({**fields, "error": summary.error and dict(summary.error)}, separators=(",", ":"))


def summaries_json(summaries: list[JobSummary]) -> str:
    return f"[{','.join(map(_text, summaries))}]"


def whole_json(summary: JobSummary, reading: Reading) -> bytes:
    """Slow for a long job. It takes the losses in parts, between which the event loop's thread gets its turn."""
    size = _EVENT_LOSSES * LOSS_BYTES
    parts = (reading.losses[start : start + size] for start in range(0, len(reading.losses), size))
    losses = ",".join(json.dumps(listed_losses(part), separators=(",", ":"))[1:-1] for part in parts)
    opening = f'{_text(summary)[:-1]},"losses":[{losses}],"result":'
    return opening.encode() + (reading.blobs["result"] or b"null") + b"}"


async def _next_change(changed: asyncio.Event, seconds: float = _POLL_SECONDS) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(changed.wait(), seconds)
    changed.clear()


async def wait_for_end(jobs: Jobs, job_id: str, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    with jobs.watching(job_id) as changed:
        while not jobs.closing and (left := deadline - time.monotonic()) > 0:
            reading = await jobs.store.read(job_id)
            if reading is None or reading.job.ended is not None:
                return
            await _next_change(changed, min(left, _POLL_SECONDS))


async def events(jobs: Jobs, job_id: str, after: int) -> AsyncIterator[str]:
    """An event's id counts the losses sent so far, so a stream resumes exactly, even after a restart."""
    state, spoken = None, time.monotonic()
    with jobs.watching(job_id) as changed, contextlib.suppress(StoreError):  # the client will come back
        while not jobs.closing:
            reading = await jobs.store.read(job_id, losses_after=after, loss_count=_EVENT_LOSSES)
            if reading is None:
                return
            summary = summarise(reading.job, jobs)
            # After the first, the change to an ended state is told by `end` alone.
            is_due = state is None or reading.job.ended is None
            if is_due and state != (state := (summary.state, summary.stalled)):
                yield f"id: {after}\nevent: state\ndata: {_text(summary)}\n\n"
            if losses := listed_losses(reading.losses):
                start, after, spoken = after, after + len(losses), time.monotonic()
                yield f"id: {after}\nevent: losses\ndata: {json.dumps({'start': start, 'losses': losses})}\n\n"
            if after < reading.job.loss_count:
                continue
            if reading.job.ended is not None:
                yield f"id: {after}\nevent: end\ndata: {_text(summary)}\n\n"
                return
            if time.monotonic() - spoken > _SILENT_SECONDS:
                spoken = time.monotonic()
                yield ": still here\n\n"
            await _next_change(changed)
