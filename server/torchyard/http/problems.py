"""Refusals. Any layer above may raise one, so this module needs no library; `handlers` sends them."""

from collections.abc import Mapping, Sequence
from typing import Any

_STATUS_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}


class Problem(Exception):
    """`kind` names the reason for a program, and `detail` for a person."""

    field: str | None = None
    hashes: Sequence[str] = ()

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


class NamedProblem(Problem):
    """One that is raised in several places, or caught. Each subclass sets `status` and `kind`."""

    def __init__(self, detail: str) -> None:
        super().__init__(self.status, self.kind, detail, field=self.field)


def invalid(field: str, problem: str) -> Problem:
    return Problem(422, "invalid-request", f"{field[:300] or 'The body'}: {problem}.", field=field[:300])


def invalid_fields(errors: Sequence[Any], skip: int = 0) -> Problem:
    """The first of pydantic's complaints."""
    return invalid(".".join(map(str, errors[0]["loc"][skip:])), errors[0]["msg"])
