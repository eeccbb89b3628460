"""Training by REST."""

import asyncio
import contextlib
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from torchyard.api.bodies import parse_object, read_body
from torchyard.api.problems import Problem
from torchyard.api.services import Injected, Services
from torchyard.runs.jobs import MAX_KEPT, Job
from torchyard.wire.jobs import encode_job
from torchyard.wire.program import ProgramError

router = APIRouter()

_MAX_BODY_BYTES = 16 * 2**20

Wait = Annotated[float, Query(ge=0, le=300, description="Seconds to wait for the job to end.")]


@router.post("/submit", status_code=202)
async def submit(request: Request, services: Injected, wait: Wait = 0) -> Response:
    message = await asyncio.to_thread(_encode, await read_body(request, _MAX_BODY_BYTES))
    job = services.jobs.submit(message)
    await _wait_for(job, wait)
    response = _describe(job, 200 if job.done.is_set() else 202)
    response.headers["Location"] = f"/api/v1/jobs/{job.id}"
    return response


@router.get("/jobs/{job_id}")
async def get_job(job_id: str, services: Injected, wait: Wait = 0) -> Response:
    job = _find(services, job_id)
    await _wait_for(job, wait)
    return _describe(job)


@router.delete("/jobs/{job_id}")
async def cancel_job(job_id: str, services: Injected) -> Response:
    job = _find(services, job_id)
    await services.jobs.cancel(job)
    return _describe(job)


def _encode(body: bytes) -> bytes:
    try:
        return encode_job(parse_object(body))
    except ProgramError as error:
        raise Problem(422, "invalid-program", str(error), field=error.field) from None


def _find(services: Services, job_id: str) -> Job:
    job = services.jobs.get(job_id)
    if job is None:
        detail = f"There is no such job. The server keeps its last {MAX_KEPT}, and none across a restart."
        raise Problem(404, "no-such-job", detail)
    return job


async def _wait_for(job: Job, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(job.done.wait(), seconds)


def _describe(job: Job, status: int = 200) -> Response:
    return Response(job.as_json(), status, media_type="application/json")
