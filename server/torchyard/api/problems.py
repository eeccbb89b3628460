"""Refusals, as RFC 9457 problems."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from torchyard.runs.pool import EngineUnavailable
from torchyard.runs.registry import RunExists, RunStopped, ServerFull
from torchyard.store import StoreError

_KNOWN_ERRORS: dict[type[Exception], tuple[int, str]] = {
    ServerFull: (503, "server-full"),
    EngineUnavailable: (503, "engine-unavailable"),
    RunExists: (409, "run-exists"),
    RunStopped: (409, "run-stopped"),
    StoreError: (500, "store-failed"),
}
_STATUS_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}


class Problem(Exception):
    def __init__(self, status: int, kind: str, detail: str, *, field: str | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.kind = kind
        self.field = field

    def response(self) -> JSONResponse:
        body = {
            "type": f"urn:torchyard:problem:{self.kind}",
            "title": HTTPStatus(self.status).phrase,
            "status": self.status,
            "detail": _encodable(str(self)),
        }
        if self.field:
            body["field"] = _encodable(self.field)
        headers = _STATUS_HEADERS.get(self.status)
        return JSONResponse(body, self.status, headers, media_type="application/problem+json")


def _encodable(text: str) -> str:
    """A refusal may quote its input, and JSON can spell half a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="backslashreplace").decode()


def answer_errors_with_problems(app: FastAPI) -> None:
    for kind in (Problem, HTTPException, RequestValidationError, Exception, *_KNOWN_ERRORS):
        app.add_exception_handler(kind, _respond)


async def _respond(request: Request, error: Exception) -> JSONResponse:
    response = _as_problem(request, error).response()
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
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"][1:]))
        return Problem(422, "invalid-request", f"{field or 'The body'}: {first['msg']}.", field=field)
    if type(error) in _KNOWN_ERRORS:
        return Problem(*_KNOWN_ERRORS[type(error)], str(error))
    return Problem(500, "server-error", "Something failed inside the server. Its log says what.")
