"""Why a run cannot be started or reached."""

from torchyard.http.problems import NamedProblem, Problem
from torchyard.pool import reasons


class ServerFull(NamedProblem):
    status, kind = 503, "server-full"


class TooManyRuns(NamedProblem):
    """A person has met a limit of their own."""

    status, kind = 429, "too-many-runs"


class RunExists(NamedProblem):
    status, kind = 409, "run-exists"


class RunStopped(NamedProblem):
    """It was stopped while it waited for its engine."""

    status, kind = 409, "run-stopped"


def no_such_run() -> Problem:
    # A wrong ticket gets the same answer, so that it does not learn which runs exist.
    return Problem(404, "no-such-run", reasons.UNKNOWN_RUN)
