"""`test`, `true` and `false`."""

import operator
import os
import re
from collections.abc import Callable

from torchyard_client.shell.call import Call, Failure, Unsupported

_OF_ONE: dict[str, Callable[[str], object]] = {
    "-d": os.path.isdir,
    "-e": os.path.exists,
    "-f": os.path.isfile,
    "-n": bool,
    "-s": lambda path: os.path.exists(path) and os.path.getsize(path),
    "-z": operator.not_,
}
_OF_NUMBERS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")


def true(call: Call) -> None:
    call.status = 0


def false(call: Call) -> None:
    call.status = 1


def test(call: Call) -> None:
    if call.name == "[" and call.arguments[-1:] != ["]"]:
        raise Failure("missing `]'", 2)
    call.status = int(not _holds(call.arguments[:-1] if call.name == "[" else call.arguments))


def _holds(terms: list[str]) -> object:
    match terms:
        case [] | [_]:
            return any(terms)
        case [left, "=" | "==" | "!=" as relation, right]:
            return (left == right) != (relation == "!=")
        case [left, relation, right] if relation in _OF_NUMBERS:
            for term in (left, right):
                if not re.fullmatch(r"\s*[-+]?[0-9]{1,18}\s*", term):
                    raise Failure(f"{term}: integer expression expected", 2)
            return getattr(operator, relation[1:])(int(left), int(right))
        case ["!", *rest] if len(rest) <= 3:
            return not _holds(rest)
        case [question, subject] if question in _OF_ONE:
            return _OF_ONE[question](subject)
    raise Unsupported(f"the condition `{' '.join(terms)}`")
