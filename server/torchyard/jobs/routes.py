"""Training by REST."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from torchyard.accounts.auth import Caller
from torchyard.accounts.events import Events
from torchyard.accounts.people import Person
from torchyard.accounts.uploads import Uploads
from torchyard.http.bodies import read_body
from torchyard.http.features import Injected
from torchyard.http.openapi import other_answer
from torchyard.http.problems import Problem, invalid
from torchyard.http.sites import root_of
from torchyard.jobs import bodies, responses, submissions
from torchyard.jobs.responses import JobSummary, WholeJob
from torchyard.jobs.runner import Jobs
from torchyard.jobs.schema import REQUEST_BODY
from torchyard.jobs.store import ID, Blob, Idempotency, Job, Reading
from torchyard.wire.jobs import MAX_STEPS

router = APIRouter(tags=["jobs"])

Wait = Annotated[float, Query(ge=0, le=300, description="Seconds to wait for the job to end.")]
After = Annotated[int, Query(ge=0, le=MAX_STEPS, description="Leave out this many losses.")]
Key = Annotated[
    str | None,
    Header(pattern="^[ -~]{1,255}$", description="The same key with the same request gives the same job."),
]

_TENSOR_BLOBS: tuple[Blob, ...] = ("request", "tensors", "checkpoint")
_EVENT = {
    "type": "object",
    "properties": {
        "id": {"type": "string"},
        "event": {"enum": ["state", "losses", "end"]},
        "data": {"type": "string"},
    },
}
_SAFETENSORS = "application/octet-stream"


@router.post(
    "/submit",
    status_code=202,
    response_model=WholeJob,
    responses={200: {"model": WholeJob, "description": "The job has ended."}},
    openapi_extra={"requestBody": REQUEST_BODY},
)
async def submit(
    request: Request,
    jobs: Injected[Jobs],
    uploads: Injected[Uploads],
    events: Injected[Events],
    caller: Caller,
    wait: Wait = 0,
    idempotency_key: Key = None,
) -> Response:
    """Train a program, or predict with one. The job is on disk before this answers."""
    jobs.rate.spend(caller.id)
    async with uploads.slot(caller):
        job, new = await _accept(request, jobs, caller, idempotency_key)
    if new:
        events.note("job_posted", person=caller.id, id=job.id)
    await responses.wait_for_end(jobs, job.id, wait)
    if new and not wait:
        reading = Reading(job, b"", {"result": b""})
    else:
        reading = await _read(jobs, caller, job.id, "result", loss_count=MAX_STEPS)
    response = await _describe(jobs, reading, 202 if reading.job.ended is None else 200)
    response.headers["Location"] = f"{root_of(request)}/api/v1/jobs/{job.id}"
    if not new:
        response.headers["Idempotent-Replayed"] = "true"
    return response


async def _accept(request: Request, jobs: Jobs, caller: Person, key: str | None) -> tuple[Job, bool]:
    boundary = bodies.boundary_of(request)
    content = await read_body(request, bodies.max_body_bytes(boundary, jobs.limits))
    asked = await asyncio.to_thread(bodies.parse_job_request, content, boundary)
    del content
    idempotency = None if key is None else Idempotency(key, asked.fingerprint)
    if idempotency is not None and (job := await jobs.store.repeated(caller.id, idempotency)):
        return job, False
    earlier = None
    if asked.earlier is not None:
        earlier = await jobs.store.read(asked.earlier, *_TENSOR_BLOBS)
        if earlier is None or not caller.may_manage(earlier.job.person):
            raise invalid("from", "there is no such job; it may have expired or been deleted")
        if earlier.job.ended is None:
            raise Problem(
                409, "job-unfinished", "That job has not ended. Wait for it, or cancel it.", field="from"
            )
        _check_weights(earlier.job, "from")
    submission = await asyncio.to_thread(
        submissions.make_submission, asked.body, asked.files, earlier, jobs.limits
    )
    return await jobs.submit(caller.id, asked.title, submission, idempotency)


@router.get("/jobs", response_model=list[JobSummary])
async def list_jobs(
    jobs: Injected[Jobs],
    caller: Caller,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    before: Annotated[str | None, Query(pattern=f"^{ID.pattern}$", description="The last id seen.")] = None,
) -> Response:
    """Your jobs, newest first."""
    found = await jobs.store.newest(caller.id, limit, before)
    summaries = [responses.summarise(job, jobs) for job in found]
    return Response(responses.summaries_json(summaries), media_type="application/json")


@router.get("/jobs/{job_id}", response_model=WholeJob)
async def get_job(
    job_id: str, jobs: Injected[Jobs], caller: Caller, wait: Wait = 0, after: After = 0
) -> Response:
    if wait:
        await _read(jobs, caller, job_id)
        await responses.wait_for_end(jobs, job_id, wait)
    reading = await _read(jobs, caller, job_id, "result", losses_after=after, loss_count=MAX_STEPS)
    return await _describe(jobs, reading)


@router.get("/jobs/{job_id}/events", **other_answer("text/event-stream", _EVENT))
async def stream_job(
    job_id: str,
    jobs: Injected[Jobs],
    caller: Caller,
    after: After = 0,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_STEPS)] = None,
) -> Response:
    """Server-sent events: `state` first, then `losses` and each change of `state`, and `end` last."""
    await _read(jobs, caller, job_id)
    events = responses.events(jobs, job_id, after if last_event_id is None else last_event_id)
    return StreamingResponse(events, headers={"X-Accel-Buffering": "no"}, media_type="text/event-stream")


@router.get("/jobs/{job_id}/weights", **other_answer(_SAFETENSORS))
async def get_weights(
    job_id: str,
    jobs: Injected[Jobs],
    caller: Caller,
    everything: Annotated[
        bool, Query(alias="all", description="All the program's parameters and state, data included.")
    ] = False,
) -> Response:
    """The weights as safetensors: the final ones, or else those of the last checkpoint."""
    reading = await _read(jobs, caller, job_id, *_TENSOR_BLOBS)
    _check_weights(reading.job)
    content = await asyncio.to_thread(submissions.weights_file, reading, jobs.limits, everything)
    return _download(content, "weights")


@router.get("/jobs/{job_id}/outputs", **other_answer(_SAFETENSORS))
async def get_outputs(job_id: str, jobs: Injected[Jobs], caller: Caller) -> Response:
    """A finished job's last outputs, as safetensors."""
    reading = await _read(jobs, caller, job_id, "checkpoint")
    if reading.job.state != "finished":
        raise Problem(
            409, "no-outputs", f"Only a finished job has outputs, and this one is {reading.job.state}."
        )
    return _download(await asyncio.to_thread(submissions.outputs_file, reading), "outputs")


@router.delete(
    "/jobs/{job_id}", response_model=WholeJob, responses={204: {"description": "It is forgotten."}}
)
async def cancel_job(
    job_id: str,
    jobs: Injected[Jobs],
    caller: Caller,
    forget: Annotated[bool, Query(description="Also delete the job, with its losses and weights.")] = False,
) -> Response:
    """Stop a job, which keeps its losses and last checkpoint. One that has ended is unchanged."""
    await _read(jobs, caller, job_id)
    await jobs.cancel(job_id, forget=forget)
    return Response(status_code=204) if forget else await get_job(job_id, jobs, caller)


async def _read(jobs: Jobs, caller: Person, job_id: str, *blobs: Blob, **losses: int) -> Reading:
    reading = await jobs.store.read(job_id, *blobs, **losses)
    if reading is None or not caller.may_manage(reading.job.person):
        raise Problem(404, "no-such-job", "There is no such job. It may have expired or been deleted.")
    return reading


def _check_weights(job: Job, field: str | None = None) -> None:
    if not job.checkpoint_step:
        detail = f"That job has no weights: it is {job.state}, and has reached no checkpoint."
        raise Problem(409, "no-weights", detail, field=field)


async def _describe(jobs: Jobs, reading: Reading, status: int = 200) -> Response:
    summary = responses.summarise(reading.job, jobs)
    content = await asyncio.to_thread(responses.whole_json, summary, reading)
    return Response(content, status, media_type="application/json")


def _download(content: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.safetensors"'}
    return Response(content, headers=headers, media_type=_SAFETENSORS)
