"""Refusals, as RFC 9457 problems."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from torchyard.classroom.links import JoinRefused
from torchyard.classroom.store import LessonClosed
from torchyard.db import StoreError, StoreFull, StoreUnavailable
from torchyard.db.items import Gone
from torchyard.federated import Refusal
from torchyard.jobs.store import KeyReused, TooManyJobs
from torchyard.pool.base import EngineUnavailable
from torchyard.runs.registry import RunExists, RunStopped, ServerFull
from torchyard.wire.program import ProgramError

MEDIA_TYPE = "application/problem+json"
SCOPE_KEY = "torchyard.problem"
"""Where the guard finds a request's refusal, to log it."""

_KNOWN_ERRORS: dict[type[Exception], tuple[int, str]] = {
    ServerFull: (503, "server-full"),
    EngineUnavailable: (503, "engine-unavailable"),
    RunExists: (409, "run-exists"),
    RunStopped: (409, "run-stopped"),
    TooManyJobs: (429, "too-many-jobs"),
    LessonClosed: (409, "lesson-closed"),
    Gone: (404, "gone"),
    StoreError: (500, "store-failed"),
    StoreFull: (507, "store-full"),
    StoreUnavailable: (503, "store-unavailable"),
}
_STATUS_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}


class ProblemBody(BaseModel):
    """RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    field: str = Field("", description="Where in the request the fault lies, if in one place.")


class Problem(Exception):
    def __init__(
        self,
        status: int,
        kind: str,
        detail: str,
        *,
        field: str | None = None,
        headers: Mapping[str, str] = {},
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.kind = kind
        self.field = field
        self.headers = {**_STATUS_HEADERS.get(status, {}), **headers}

    def response(self) -> JSONResponse:
        body = ProblemBody(
            type=f"urn:torchyard:problem:{self.kind}",
            title=HTTPStatus(self.status).phrase,
            status=self.status,
            detail=_quotable(str(self)),
            field=_quotable(self.field or ""),
        )
        return JSONResponse(body.model_dump(exclude_defaults=True), self.status, self.headers, MEDIA_TYPE)


def invalid(field: str, problem: str) -> Problem:
    return Problem(422, "invalid-request", f"{field[:300] or 'The body'}: {problem}.", field=field[:300])


def invalid_fields(errors: Sequence[Any], skip: int = 0) -> Problem:
    """The first of pydantic's complaints."""
    return invalid(".".join(map(str, errors[0]["loc"][skip:])), errors[0]["msg"])


def _quotable(text: str) -> str:
    """A refusal may quote its input, and JSON can spell half a surrogate pair, which UTF-8 cannot."""
    return text[:2000].encode(errors="backslashreplace").decode()


def answer_errors_with_problems(app: FastAPI) -> None:
    for kind in (
        Problem,
        HTTPException,
        RequestValidationError,
        ProgramError,
        KeyReused,
        JoinRefused,
        Refusal,
        Exception,
        *_KNOWN_ERRORS,
    ):
        app.add_exception_handler(kind, _respond)


async def _respond(request: Request, error: Exception) -> JSONResponse:
    problem = request.scope[SCOPE_KEY] = _as_problem(request, error)
    response = problem.response()
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _as_problem(request: Request, error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, HTTPException):
        kind = HTTPStatus(error.status_code).phrase.lower().replace(" ", "-")
        return Problem(error.status_code, kind, f"{request.method} {request.scope['path']}: {error.detail}.")
    if isinstance(error, RequestValidationError):
        return invalid_fields(error.errors(), skip=1)
    if isinstance(error, ProgramError):
        return Problem(422, "invalid-program", str(error), field=error.field)
    if isinstance(error, KeyReused):
        return Problem(422, "key-reused", str(error), field="Idempotency-Key")
    if isinstance(error, JoinRefused):
        return Problem(403, error.kind, str(error))
    if isinstance(error, Refusal):
        return Problem(error.status, error.kind, str(error))
    if type(error) in _KNOWN_ERRORS:
        return Problem(*_KNOWN_ERRORS[type(error)], str(error))
    return Problem(500, "server-error", "Something failed inside the server. Its log says what.")
