"""Why someone cannot join, or hand in."""

from torchyard.http.problems import Problem


def join_refused(kind: str, detail: str) -> Problem:
    return Problem(403, kind, detail)


def lesson_closed() -> Problem:
    return Problem(
        409, "lesson-closed", "This lesson takes no more hand-ins. Your work is still in this browser."
    )
