"""Federated experiments. Whoever may run here and has an experiment's id may read it and join it."""

import asyncio
import hashlib
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from starlette.types import Receive, Scope, Send

from torchyard.accounts.auth import Caller
from torchyard.accounts.people import Directory, Person
from torchyard.accounts.uploads import Uploads
from torchyard.federated import bodies
from torchyard.federated.experiments import MAX_ROUNDS, Experiment, Experiments, Weights
from torchyard.federated.permits import Permit
from torchyard.federated.problems import check_may_open
from torchyard.federated.proxy import run_of
from torchyard.federated.roster import MAX_NAME_CHARS
from torchyard.federated.store import ID, MAX_TITLE_CHARS, FinishedRound, Record
from torchyard.http.bodies import check_line, read_body, read_model
from torchyard.http.features import Injected
from torchyard.http.openapi import binary_body, json_body, other_answer
from torchyard.http.problems import Problem
from torchyard.http.sites import site_of, sites_for_others
from torchyard.runs.registry import Runs
from torchyard.shares.bodies import NewShare, check_share
from torchyard.shares.store import Shares

MAX_PROJECT_BYTES = 4 * 2**20
MAX_SAMPLES = 10**9
MAX_LOSSES = 100
MAX_LOSS = 1e30
ROUNDS_A_PAGE = 100

_PROJECT_TOO_LARGE = (
    "The code and files for the experiment's link are over the limit of "
    f"{MAX_PROJECT_BYTES / 2**20:g} MiB, as JSON."
)
_PIECE_BYTES = 2**18
_FILE = "application/octet-stream"
_WEIGHTS_BODY = binary_body(_FILE)


async def _count_request(caller: Caller, experiments: Injected[Experiments]) -> None:
    experiments.store.rate.spend(caller.id)


def _count_bytes(content: bytes, caller: Caller, experiments: Experiments) -> None:
    for _ in range(len(content) // 2**20):
        experiments.store.rate.spend(caller.id)


async def _read_weights(request: Request, caller: Caller, experiments: Experiments) -> bytes:
    limit = experiments.store.limits.experiment_bytes
    refusal = f"The weights are over this server's limit of {limit / 2**20:g} MiB (TORCHYARD_EXPERIMENT_MIB)."
    weights = await read_body(request, limit, refusal)
    _count_bytes(weights, caller, experiments)
    return weights


class _InPieces(Response):
    """What is sent whole is copied into the socket's buffer, once for each slow reader."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights.content, media_type=_FILE)
        self._weights = weights

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        content = self._weights.content
        for start in range(0, len(content), _PIECE_BYTES):
            end = start + _PIECE_BYTES
            piece = {"body": content[start:end], "more_body": end < len(content)}
            await send({"type": "http.response.body", **piece})


async def _found(
    experiment_id: str,
    request: Request,
    caller: Caller,
    experiments: Injected[Experiments],
    runs: Injected[Runs],
) -> Experiment:
    experiment = await experiments.find(experiment_id)
    if run := run_of(request):
        record = experiment.record
        own = [Permit("manage", record.name)] if record.person == caller.id else []
        experiments.permits.require(run, Permit("join", record.id), *own)
        if experiment.is_active:
            runs.note_work(run)
    return experiment


Found = Annotated[Experiment, Depends(_found)]


async def _managed(
    experiment: Found, request: Request, caller: Caller, experiments: Injected[Experiments]
) -> Experiment:
    """A script may be a stranger's, so it never has the owner's power over other people's things."""
    record, run = experiment.record, run_of(request)
    if not (caller.id == record.person if run else caller.may_manage(record.person)):
        raise Problem(403, "not-yours", "Only the experiment's manager may do that.")
    if run:
        experiments.permits.require(run, Permit("manage", record.name))
    return experiment


async def _name_of(person: str, directory: Directory) -> str | None:
    """What someone who came through a join link is called."""
    return (await directory.names([person])).get(person) if Person(person).role == "member" else None


Managed = Annotated[Experiment, Depends(_managed)]
Number = Annotated[int, Path(ge=1, le=MAX_ROUNDS)]

router = APIRouter(prefix="/experiments", tags=["experiments"], dependencies=[Depends(_count_request)])


def _summarise(record: Record, request: Request) -> bodies.ExperimentSummary:
    site = next(iter(sites_for_others(request)), site_of(request))
    fields: dict[str, Any] = {
        name: getattr(record, name) for name in ("id", "name", "generation", "finished", "over", "expires")
    }
    return bodies.ExperimentSummary(link=record.share and f"{site}/experiments/{record.id}", **fields)


@router.post("", openapi_extra=_WEIGHTS_BODY)
async def open_experiment(
    request: Request,
    caller: Caller,
    experiments: Injected[Experiments],
    uploads: Injected[Uploads],
    name: Annotated[str, Query(min_length=1, max_length=MAX_TITLE_CHARS)],
    patience: Annotated[float, Query(ge=1, le=3600, description="A member's longest silence.")] = 30,
    fresh: Annotated[
        bool, Query(description="Begin again. Past rounds are kept under another name.")
    ] = False,
) -> bodies.ExperimentSummary:
    """Make an experiment from first weights, as safetensors, or go on with yours of that name."""
    check_may_open(caller)
    check_line(name, "name")
    if run := run_of(request):
        experiments.permits.require(run, Permit("manage", name))
    async with uploads.slot(caller):
        weights = await _read_weights(request, caller, experiments)
        experiment = await experiments.open(caller.id, name, weights, patience, fresh)
    return _summarise(experiment.record, request)


@router.get("")
async def list_experiments(
    request: Request,
    caller: Caller,
    experiments: Injected[Experiments],
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    before: Annotated[str | None, Query(pattern=f"^{ID.pattern}$", description="The last id seen.")] = None,
) -> list[bodies.ExperimentSummary]:
    """Your experiments, newest first."""
    if run_of(request):
        raise Problem(403, "token-only", "A script may not list experiments.")
    return [_summarise(each, request) for each in await experiments.store.newest(caller.id, limit, before)]


@router.get("/{experiment_id}")
async def get_experiment(
    experiment: Found,
    request: Request,
    caller: Caller,
    experiments: Injected[Experiments],
    directory: Injected[Directory],
    after: Annotated[int, Query(ge=0, le=MAX_ROUNDS, description="Leave out this many rounds.")] = 0,
) -> bodies.ExperimentState:
    async with experiment.lock:
        record, members = experiment.record, bodies.describe_members(experiment)
        current = bodies.describe_round(experiment.round) if experiment.round else None
        count = min(record.finished - after, ROUNDS_A_PAGE)
        rounds = await experiments.store.rounds(record.id, after, count) if count > 0 else []
    return bodies.ExperimentState(
        **dict(_summarise(record, request)),
        manager=await _name_of(record.person, directory),
        is_yours=caller.may_manage(record.person),
        members=members,
        round=current,
        rounds=rounds,
    )


@router.delete("/{experiment_id}", status_code=204)
async def delete_experiment(experiment: Managed, experiments: Injected[Experiments]) -> None:
    await experiments.remove(experiment)


@router.put("/{experiment_id}/project", openapi_extra=json_body(NewShare))
async def set_project(
    experiment: Managed,
    request: Request,
    caller: Caller,
    uploads: Injected[Uploads],
    shares: Injected[Shares],
    experiments: Injected[Experiments],
) -> bodies.ExperimentSummary:
    """Share the project that the experiment's link opens. Another project replaces it, under the same link."""
    async with uploads.slot(caller):
        body = await read_body(request, MAX_PROJECT_BYTES, _PROJECT_TOO_LARGE)
        new = await asyncio.to_thread(check_share, body, shares.limits)
    digest = hashlib.sha256(body).hexdigest()
    async with experiment.lock:
        record = experiment.record
        if digest != record.project_hash or not await shares.get(record.share or ""):
            shares.rate.spend(caller.id)
            share, _ = await shares.add(record.person, new.title, new.details, new.parts, pinned=False)
            try:
                experiment.record = await experiments.store.change(
                    record, share=share.id, project_hash=digest
                )
            except Exception:
                await shares.remove(share)
                raise
    return _summarise(experiment.record, request)


@router.get("/{experiment_id}/weights", **other_answer(_FILE))
async def get_weights(experiment: Found, caller: Caller, experiments: Injected[Experiments]) -> Response:
    """The latest average, as safetensors. An open round starts from these."""
    weights = await experiment.shared_weights()
    _count_bytes(weights.content, caller, experiments)
    return _InPieces(weights)


@router.post("/{experiment_id}/rounds", status_code=201, openapi_extra=json_body(bodies.NewRound))
async def start_round(
    experiment: Managed, request: Request, experiments: Injected[Experiments]
) -> bodies.OpenRound:
    new = await read_model(request, bodies.NewRound)
    started = await experiments.start_round(experiment, new.epochs, new.seconds, new.reopen)
    return bodies.describe_round(started)


@router.post("/{experiment_id}/rounds/{number}/end")
async def end_round(experiment: Managed, number: Number) -> FinishedRound:
    """Average what has come."""
    return await experiment.end_round(number)


@router.post("/{experiment_id}/end", status_code=204)
async def end_experiment(experiment: Managed) -> None:
    """End any open round, and tell the members that no more will come."""
    await experiment.conclude()


@router.post("/{experiment_id}/members", status_code=201, openapi_extra=json_body(bodies.NewMember))
async def join_experiment(
    experiment: Found, request: Request, caller: Caller, directory: Injected[Directory]
) -> bodies.JoinedExperiment:
    new = await read_model(request, bodies.NewMember)
    check_line(new.name, "name")
    name = new.name.strip() or await _name_of(caller.id, directory) or ""
    member = experiment.roster.join(caller.id, name[:MAX_NAME_CHARS], new.key, run_of(request))
    return bodies.JoinedExperiment(
        key=member.key, name=member.name, heartbeat_seconds=experiment.record.patience / 4
    )


@router.delete("/{experiment_id}/members", status_code=204)
async def remove_member(experiment: Managed, name: Annotated[str, Query(max_length=MAX_NAME_CHARS)]) -> None:
    """No round waits for it, and its key stops working. An update that it has sent already still counts."""
    experiment.roster.remove(name)
    await experiment.settle()


@router.post("/{experiment_id}/members/{key}/heartbeat")
async def send_heartbeat(experiment: Found, key: str, caller: Caller) -> bodies.Heartbeat:
    member, current = experiment.roster.note_heartbeat(caller.id, key), experiment.round
    due = bodies.describe_round(current) if current and current.awaits(member) else None
    return bodies.Heartbeat(round=due, over=experiment.record.over)


@router.delete("/{experiment_id}/members/{key}", status_code=204)
async def leave_experiment(experiment: Found, key: str, caller: Caller) -> None:
    experiment.roster.note_heartbeat(caller.id, key).state = "left"
    await experiment.settle()


@router.put("/{experiment_id}/members/{key}/updates/{number}", status_code=204, openapi_extra=_WEIGHTS_BODY)
async def send_update(
    experiment: Found,
    key: str,
    number: Number,
    request: Request,
    caller: Caller,
    uploads: Injected[Uploads],
    experiments: Injected[Experiments],
    samples: Annotated[int, Query(ge=1, le=MAX_SAMPLES)],
    loss: Annotated[list[float], Query(default_factory=list, max_length=MAX_LOSSES, description="In order.")],
) -> None:
    """A member's weights after its training in that round, as safetensors."""
    experiment.roster.note_heartbeat(caller.id, key)
    async with uploads.slot(caller):
        weights = await _read_weights(request, caller, experiments)
        if not all(abs(each) <= MAX_LOSS for each in loss):
            detail = f"A loss is NaN, infinite or beyond {MAX_LOSS:g}. Is the learning rate too high?"
            raise Problem(422, "non-finite", detail, field="loss")
        await experiment.take_update(caller.id, key, number, weights, samples, loss)
