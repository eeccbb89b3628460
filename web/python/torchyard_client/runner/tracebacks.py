"""Tracebacks as Python prints them, less the frames of the machinery beneath the script."""

import os
import traceback
from dataclasses import dataclass
from pathlib import Path

from torchyard_client.interpreter.importer import OURS
from torchyard_client.interpreter.origins import SERVER_PACKAGE
from torchyard_client.runner.cells import CELL_MARK

# PyTorch's own sources lie elsewhere, and their frames stay, as they would natively.
_HIDDEN = (
    os.path.join(OURS, "torchyard_client", ""),
    os.path.join(OURS, "torch", ""),
    os.path.join(OURS, "ui.py"),
    os.path.join(SERVER_PACKAGE, ""),
    "<frozen importlib.",
)


@dataclass(frozen=True)
class Failure:
    """An error in one line, and the place in the user's files to mark, if there is one."""

    message: str
    file: str | None = None
    line: int | None = None
    cell: int | None = None
    """In a notebook, the cell in which `line` counts."""


def format_error(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    _hide_frames(report)
    return "".join(report.format())


def locate_error(error: BaseException, folder: Path) -> Failure:
    """Blame the innermost line that lies in `folder`, or for a late error the line that queued its call."""
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))
    if queued_at := getattr(error, "queued_at", None):
        places.append(queued_at)
    message = _summary(error)
    for filename, line in reversed(places):
        if Path(filename).is_relative_to(folder) and not filename.startswith(_HIDDEN):
            path, _, cell = Path(filename).relative_to(folder).as_posix().partition(CELL_MARK)
            return Failure(message, path, line, int(cell) if cell.isdecimal() else None)
    return Failure(message)


def _summary(error: BaseException) -> str:
    # Unlike `str(error)`, this survives an exception whose `__str__` fails.
    detail = (
        error.msg
        if isinstance(error, SyntaxError)
        else str(traceback.TracebackException.from_exception(error))
    )
    return f"{type(error).__name__}: {detail}" if detail else type(error).__name__


def _hide_frames(report: traceback.TracebackException) -> None:
    reports = [report]
    while reports:
        report = reports.pop()
        frames = [frame for frame in report.stack if not frame.filename.startswith(_HIDDEN)]
        # Top-level `await` puts the event loop above the script.
        while frames and Path(frames[0].filename).parent.name == "asyncio":
            del frames[0]
        report.stack[:] = frames
        reports += [other for other in (report.__cause__, report.__context__) if other is not None]
        reports += report.exceptions or []
