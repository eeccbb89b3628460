"""What people have let their runs do with experiments.

An experiment is a way out of the sandbox, and a script may be a stranger's. So a run can do nothing here until
its person has answered for it, with a token that the script does not have. An answer ends with the run.
"""

from typing import Literal, NamedTuple

from torchyard.http.problems import Problem
from torchyard.runs.registry import Runs

PERMITS_A_RUN = 32

Kind = Literal["manage", "join"]


class Permit(NamedTuple):
    kind: Kind
    subject: str
    """The name of the person's own experiment to manage, or the id of anyone's to join."""


class Permits:
    def __init__(self, runs: Runs) -> None:
        self._answers: dict[str, dict[Permit, bool]] = {}
        runs.on_end.append(lambda entry, reason: self._forget(entry.id))

    def answer(self, run: str, permit: Permit, allowed: bool) -> None:
        self._answers[run] = self._with_room_for(run, permit) | {permit: allowed}

    def collect(self, run: str, permit: Permit) -> bool | None:
        """The answer, if there is one. A no is given once, so that the person can be asked again."""
        answers = self._with_room_for(run, permit)
        return answers.get(permit) or answers.pop(permit, None)

    def require(self, run: str, *any_of: Permit) -> None:
        if not any(self._answers.get(run, {}).get(permit) for permit in any_of):
            raise Problem(
                403, "not-permitted", "This run has not been allowed to do that with the experiment."
            )

    def _with_room_for(self, run: str, permit: Permit) -> dict[Permit, bool]:
        answers = self._answers.get(run, {})
        if permit not in answers and len(answers) >= PERMITS_A_RUN:
            raise Problem(429, "too-many-permits", f"One run may use {PERMITS_A_RUN} experiments.")
        return answers

    def _forget(self, run: str) -> None:
        self._answers.pop(run, None)
