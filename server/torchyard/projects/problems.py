"""The refusals of projects and files."""

from collections.abc import Mapping

from torchyard.http.problems import NamedProblem


class NoSuchProject(NamedProblem):
    status, kind = 404, "no-such-project"


class ProjectDeleted(NamedProblem):
    status, kind = 410, "project-deleted"


class Conflict(NamedProblem):
    status, kind = 409, "conflict"


class MissingFiles(NamedProblem):
    status, kind = 409, "missing-files"

    def __init__(self, hashes: Mapping[str, str]) -> None:
        """By path."""
        paths = ", ".join(list(hashes)[:5])
        super().__init__(f"The server does not hold the content that is named for {paths}. Send it along.")
        self.hashes = sorted(set(hashes.values()))


class NoSuchRun(NamedProblem):
    status, kind = 404, "no-such-kept-run"


class RunDeleted(NamedProblem):
    status, kind = 410, "run-deleted"


class NoSuchFile(NamedProblem):
    status, kind = 404, "no-such-file"
