"""Takes the engine's reports of a loss that is not finite, and finds their lines."""

import math
from collections.abc import Sequence
from typing import Any

from torchyard.wire.findings import REMEMBERED_CALLS, Place, Report, read_report
from torchyard_client import scalars
from torchyard_client.core import dispatch
from torchyard_client.core.handle import Remote
from torchyard_client.core.internals import id_of
from torchyard_client.explaining import wording
from torchyard_client.interpreter.origins import Line, users_part
from torchyard_client.transport.notices import notices, place
from torchyard_client.transport.session import session

_MAX_PROGRAMS = 256
_programs: dict[int | None, Sequence[Line | None]] = {}
"""The lines of each one's operations, by its id. A report may come after the script has dropped the program."""
_told: set[tuple[str, str]] = set()
_unlogged: list[tuple[Report, Line | None, Line | None]] = []
"""The last number that the script read, and that is told of only if it is logged."""


def note_program(remote: Remote, lines: Sequence[Line | None]) -> None:
    _programs[id_of(remote)] = lines
    if len(_programs) > _MAX_PROGRAMS:
        del _programs[next(iter(_programs))]


def _line_of(at: Place | None) -> Line | None:
    if at is None:
        return None
    if at.program in _programs and at.step_index is not None:
        return _programs[at.program][at.step_index]
    if line := users_part(session.line_at(at.position)):
        return line
    # It was made deep in a library, or long ago. The same call has nearly always come from the same line.
    return next((each.line for each in dispatch.signatures.values() if each.number == at.signature), None)


def _hear(data: Sequence[Any]) -> None:
    report = read_report(data)
    located = report, _line_of(report.finding.place), _line_of(report.finding.source)
    if report.is_loss:
        _tell("The loss", *located)
    else:
        _unlogged[:] = [located]
        if _hear_logged not in scalars.listeners:
            scalars.listeners.append(_hear_logged)


def _hear_logged(scalar: scalars.Scalar) -> None:
    if _unlogged and not math.isfinite(scalar.value):
        report, *lines = _unlogged.pop()
        is_recent = session.position - report.position < 2 * REMEMBERED_CALLS
        if is_recent and (math.isnan(scalar.value) or not math.isnan(report.value)):
            _tell(f"The logged value {scalar.tag!r}", report._replace(value=scalar.value), *lines)


def _tell(subject: str, report: Report, line: Line | None, source: Line | None) -> None:
    finding = report.finding
    marked = source if finding.kind == "data" and source is not None else line
    key = ("data" if marked is source else finding.place.operation, place(marked))
    if notices.enabled and key not in _told:
        _told.add(key)
        notices.tell(wording.explain(subject, report, place(line), source and place(source)), marked)


def forget() -> None:
    _told.clear()
    _unlogged.clear()


session.on_report = _hear
