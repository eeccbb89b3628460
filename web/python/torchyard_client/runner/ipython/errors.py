"""An error as a cell's output: IPython's traceback, less the frames of the machinery beneath the cell."""

import traceback
from pathlib import Path
from types import TracebackType
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.path import compress_user

from torchyard_client.runner.tracebacks import format_error, is_event_loop, is_hidden

_MAX_PARTS = 1000


def describe(shell: InteractiveShell, error: BaseException, folder: Path) -> dict[str, Any]:
    """The fields of nbformat's error output. Files in `folder` are named by their paths within it."""
    for each in _chain(error):
        each.__traceback__ = _queueing_frame(each) or _visible(each.__traceback__)
    kind, frames = type(error), error.__traceback__
    if any(isinstance(each, BaseExceptionGroup) for each in _chain(error)):
        parts = [format_error(error)]
    elif isinstance(error, SyntaxError):
        parts = shell.SyntaxTB.structured_traceback(kind, error, traceback.extract_tb(frames))
    elif isinstance(error, SystemExit):
        parts = shell.InteractiveTB.get_exception_only(kind, error)
    else:
        try:
            parts = shell.InteractiveTB.structured_traceback(kind, error, frames, tb_offset=0)
        except Exception:  # as when the error's own `__str__` fails
            parts = [format_error(error)]
    if len(parts) > _MAX_PARTS:
        parts[_MAX_PARTS - 1 :] = ["\n".join(parts[_MAX_PARTS - 1 :])]
    coloured = f"m{compress_user(str(folder))}/"  # a path follows the code of its colour
    return {
        "ename": kind.__name__,
        "evalue": str(error) if isinstance(error, SyntaxError) else str(_summary(error)),
        "traceback": [part.replace(coloured, "m") for part in parts],
    }


def _summary(error: BaseException) -> traceback.TracebackException:
    return traceback.TracebackException(type(error), error, None, lookup_lines=False)


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    for each in chain:
        causes = (each.__cause__, each.__context__)
        chain += [it for it in causes if it is not None and not any(it is known for known in chain)]
    return chain


def _visible(entry: TracebackType | None) -> TracebackType | None:
    kept: list[TracebackType] = []
    while entry is not None:
        path = entry.tb_frame.f_code.co_filename
        if not is_hidden(path) and (kept or not is_event_loop(path)):
            kept.append(entry)
        entry = entry.tb_next
    for each in reversed(kept):
        entry = TracebackType(entry, each.tb_frame, each.tb_lasti, each.tb_lineno)
    return entry


def _queueing_frame(error: BaseException) -> TracebackType | None:
    """For a queued call's error, a frame at the line of that call, where PyTorch would have raised it."""
    if not (place := getattr(error, "queued_at", None)):
        return None
    path, line = place
    names: dict[str, Any] = {}
    exec(compile("\n" * (line - 1) + "frame = __import__('sys')._getframe()", path, "exec"), names)
    return TracebackType(None, names["frame"], names["frame"].f_lasti, line)
