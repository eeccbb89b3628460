"""Answers every error with an RFC 9457 problem."""

from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.types import Scope

from torchyard.http.problems import Problem, invalid_fields

MEDIA_TYPE = "application/problem+json"
PROBLEM_KEY = "torchyard.problem"
"""Where in a request's scope the guard finds its refusal, to log it."""

Conversions = Mapping[type[Exception], Callable[[Any], Problem]]
"""The problems for errors of layers that know no HTTP."""


class ProblemBody(BaseModel):
    """RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    field: str = Field("", description="Where in the request the fault lies, if in one place.")
    hashes: list[str] = Field([], description="Of the files that a save must bring along.")


def refuse(scope: Scope, problem: Problem) -> JSONResponse:
    scope[PROBLEM_KEY] = problem
    body = ProblemBody(
        type=f"urn:torchyard:problem:{problem.kind}",
        title=HTTPStatus(problem.status).phrase,
        status=problem.status,
        detail=_quotable(str(problem)),
        field=_quotable(problem.field or ""),
        hashes=list(problem.hashes),
    )
    return JSONResponse(body.model_dump(exclude_defaults=True), problem.status, problem.headers, MEDIA_TYPE)


def _quotable(text: str) -> str:
    """A refusal may quote its input, and JSON can spell half a surrogate pair, which UTF-8 cannot."""
    return text[:2000].encode(errors="backslashreplace").decode()


def answer_errors_with_problems(app: FastAPI, conversions: Conversions) -> None:
    async def respond(convert: Callable[[Any], Problem], request: Request, error: Exception) -> Response:
        return refuse(request.scope, convert(error))

    own: Conversions = {
        Problem: lambda problem: problem,
        RequestValidationError: lambda error: invalid_fields(error.errors(), skip=1),
        Exception: lambda _: Problem(
            500, "server-error", "Something failed inside the server. Its log says what."
        ),
    }
    for kind, convert in {**own, **conversions}.items():
        app.add_exception_handler(kind, partial(respond, convert))

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        kind = HTTPStatus(error.status_code).phrase.lower().replace(" ", "-")
        detail = f"{request.method} {request.scope['path']}: {error.detail}."
        return refuse(request.scope, Problem(error.status_code, kind, detail, headers=error.headers or {}))
