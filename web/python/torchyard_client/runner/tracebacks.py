"""Tracebacks as Python prints them, less the frames of the machinery beneath the script."""

import os
import re
import traceback
from dataclasses import dataclass
from pathlib import Path

from torchyard_client.interpreter.importer import OURS
from torchyard_client.interpreter.origins import SERVER_PACKAGE
from torchyard_client.runner.notebooks import CELL_MARK

# PyTorch's own sources lie elsewhere, and their frames stay, as they would natively.
_HIDDEN = (
    os.path.join(OURS, "torchyard_client", ""),
    os.path.join(OURS, "torch", ""),
    os.path.join(OURS, "ui.py"),
    os.path.join(SERVER_PACKAGE, ""),
    "<frozen importlib.",
)
_IPYTHON = os.path.join("-packages", "IPython", "")
_PLACE = re.compile(rf"(.*?)(?:{CELL_MARK}(\d+) .*)?", re.DOTALL)


@dataclass(frozen=True)
class Failure:
    """An error in one line, and the place in the user's files to mark, if there is one."""

    message: str
    file: str | None = None
    line: int | None = None
    cell: int | None = None
    """In a notebook, the cell in which `line` counts."""


def is_hidden(filename: str) -> bool:
    return filename.startswith(_HIDDEN) or _IPYTHON in filename


def is_event_loop(filename: str) -> bool:
    """Top-level `await` puts its frames above the script's."""
    return Path(filename).parent.name == "asyncio"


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
    return locate(_summary(error), places, folder)


def locate(message: str, places: list[tuple[str, int]], folder: Path) -> Failure:
    """At the last of the places that lies in `folder`."""
    for filename, line in reversed(places):
        if Path(filename).is_relative_to(folder) and not is_hidden(filename):
            path, cell = _PLACE.fullmatch(Path(filename).relative_to(folder).as_posix()).groups()  # type: ignore[union-attr]
            return Failure(message, path, line, int(cell) if cell else None)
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
        frames = [frame for frame in report.stack if not is_hidden(frame.filename)]
        while frames and is_event_loop(frames[0].filename):
            del frames[0]
        report.stack[:] = frames
        reports += [other for other in (report.__cause__, report.__context__) if other is not None]
        reports += report.exceptions or []
