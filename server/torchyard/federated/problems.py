"""Refusals that several parts of an experiment give."""

from torchyard.accounts.people import Person
from torchyard.http.problems import Problem


def no_such_experiment() -> Problem:
    detail = "There is no such experiment. It may have expired, or its manager may have deleted it."
    return Problem(404, "no-such-experiment", detail)


def no_open_round(number: int) -> Problem:
    return Problem(409, "no-open-round", f"Round {number} has not begun.")


def check_may_open(person: Person) -> None:
    if person.role == "visitor":
        detail = "A visitor may join an experiment, but needs a token or a join link to open one."
        raise Problem(403, "members-only", detail)
