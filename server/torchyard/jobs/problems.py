"""Why a job is refused."""

from torchyard.http.problems import NamedProblem, Problem
from torchyard.wire.program import ProgramError


class TooManyJobs(NamedProblem):
    status, kind = 429, "too-many-jobs"


class KeyReused(NamedProblem):
    """An idempotency key came again with another request."""

    status, kind, field = 422, "key-reused", "Idempotency-Key"


def invalid_program(error: ProgramError) -> Problem:
    return Problem(422, "invalid-program", str(error), field=error.field)
