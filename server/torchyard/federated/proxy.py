"""How a script, which has no token, reaches the experiments' routes and no others.

`POST /runs/ID/experiments/METHOD/PATH` is `METHOD /experiments/PATH`, asked by the run's person. The run's
ticket comes before the body, so that the sandbox needs no preflight. Those routes go on to require a permit.
"""

import asyncio
import contextlib
import time
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from starlette.types import Message, Receive, Scope, Send

from torchyard.accounts.auth import PERSON_KEY, Caller
from torchyard.accounts.people import Person
from torchyard.federated.bodies import PermitAnswer
from torchyard.federated.experiments import Experiments
from torchyard.federated.permits import Kind, Permit
from torchyard.federated.problems import check_may_open
from torchyard.federated.store import MAX_TITLE_CHARS
from torchyard.http.bodies import read_model
from torchyard.http.features import Injected
from torchyard.http.handlers import PROBLEM_KEY
from torchyard.http.openapi import json_body
from torchyard.http.problems import Problem
from torchyard.http.sites import root_of
from torchyard.runs.problems import no_such_run
from torchyard.runs.registry import Runs
from torchyard.runs.tickets import TICKET_BYTES

router = APIRouter()

_RUN_KEY = "torchyard.run"
_TICKET_SECONDS = 30
_DISCARD_SECONDS = 120
_KEPT = ("type", "asgi", "http_version", "scheme", "server", "client", "root_path", "query_string", "headers")


def run_of(request: Request) -> str | None:
    """The run whose script is asking, if it is a script."""
    return request.scope.get(_RUN_KEY)


@router.put("/runs/{run_id}/permit", status_code=204, openapi_extra=json_body(PermitAnswer))
async def answer_for_run(
    run_id: str, request: Request, caller: Caller, runs: Injected[Runs], experiments: Injected[Experiments]
) -> None:
    """Let your run's script manage or join one experiment, or say that it may not."""
    answer = await read_model(request, PermitAnswer)
    if runs.person_of(run_id) != caller.id:
        raise no_such_run()
    experiments.permits.answer(run_id, Permit(answer.kind, answer.subject), answer.allowed)


@router.post("/runs/{run_id}/experiments/permit", include_in_schema=False)
async def collect_permit(
    run_id: str,
    kind: Kind,
    subject: Annotated[str, Query(max_length=MAX_TITLE_CHARS)],
    request: Request,
    runs: Injected[Runs],
    experiments: Injected[Experiments],
) -> bool | None:
    """Nobody is asked about what would be refused anyway."""
    person, _ = await _admit(run_id, request, runs)
    if kind == "join":
        await experiments.find(subject)
    else:
        check_may_open(Person(person))
    return experiments.permits.collect(run_id, Permit(kind, subject))


@router.post("/runs/{run_id}/experiments/pause", status_code=204, include_in_schema=False)
async def pause(
    run_id: str, seconds: Annotated[float, Query(ge=0, le=1)], request: Request, runs: Injected[Runs]
) -> None:
    """A worker without JSPI can wait for an answer, but can only sleep by spinning."""
    await _admit(run_id, request, runs)
    await asyncio.sleep(seconds)


@router.post("/runs/{run_id}/experiments/{method}/{path:path}", include_in_schema=False)
async def ask_as_run(
    run_id: str,
    method: Literal["GET", "POST", "PUT", "DELETE"],
    path: str,
    request: Request,
    runs: Injected[Runs],
) -> Response:
    person, first = await _admit(run_id, request, runs)
    scope = {
        key: value for key, value in request.scope.items() if key in _KEPT or key.startswith("torchyard.")
    }
    scope |= {"method": method, "path": f"{root_of(request)}/api/v1/experiments/{path}".removesuffix("/")}
    scope |= {PERSON_KEY: Person(person), _RUN_KEY: run_id}
    return _Forwarded(scope, first)


async def _admit(run_id: str, request: Request, runs: Runs) -> tuple[str, Message]:
    """Checks the ticket. Gives the run's person, and as much of the body as came with the ticket."""
    if (run := runs.get(run_id)) is None:
        raise no_such_run()
    first = await _opening(request)
    if not run.admits(first["body"][:TICKET_BYTES]):
        raise no_such_run()
    person = runs.person_of(run_id)
    if person is None or run.ending is not None:
        raise Problem(410, "run-ended", run.ending or "The run has ended.")
    run.last_heard = time.monotonic()
    return person, {**first, "body": first["body"][TICKET_BYTES:]}


async def _opening(request: Request) -> Message:
    """The body's first message or messages, as one that is long enough for a ticket."""
    body = b""
    try:
        async with asyncio.timeout(_TICKET_SECONDS):
            while True:
                message = await request.receive()
                body += message.get("body", b"")
                if len(body) >= TICKET_BYTES or not message.get("more_body"):
                    return {**message, "body": body}
    except TimeoutError:
        raise no_such_run() from None


class _Forwarded(Response):
    """Has the application answer another request, whose body begins with `first`.

    A refusal waits for the body's end. A script sends it all before it reads, and would only see a reset.
    """

    def __init__(self, inner: Scope, first: Message) -> None:
        super().__init__()
        self._inner, self._unread = inner, [first]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_more = True

        async def receive_rest() -> Message:
            nonlocal has_more
            message = self._unread.pop() if self._unread else await receive()
            has_more = message.get("more_body", False)
            return message

        async def send_after_body(message: Message) -> None:
            if has_more and message["type"] == "http.response.start":
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_DISCARD_SECONDS):
                        while has_more:
                            await receive_rest()
            await send(message)

        await scope["app"](self._inner, receive_rest, send_after_body)
        scope[PROBLEM_KEY] = self._inner.get(PROBLEM_KEY)
        scope[PERSON_KEY] = self._inner[PERSON_KEY]
