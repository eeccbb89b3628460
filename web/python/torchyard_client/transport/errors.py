"""Turns the engine's failures and warnings into PyTorch's, at the script's own lines."""

import builtins
import linecache
import sys
import warnings

from torchyard.wire.messages import Failure
from torchyard_client.interpreter.origins import Line, describe_line, line_number


class LinAlgError(RuntimeError):
    __module__ = "torch.linalg"


class OutOfMemoryError(RuntimeError):
    __module__ = "torch"


def kind_named(name: str) -> type[Exception]:
    own = {"LinAlgError": LinAlgError, "OutOfMemoryError": OutOfMemoryError}
    kind = own.get(name) or getattr(builtins, name, RuntimeError)
    usable = isinstance(kind, type) and issubclass(kind, Exception) and not issubclass(kind, UnicodeError)
    return kind if usable else RuntimeError


def error_of(failure: Failure) -> Exception:
    error = kind_named(failure.type)(failure.message)
    if failure.note:
        error.add_note(failure.note)
    return error


def late_error(failure: Failure, line: Line | None) -> Exception:
    """An error raised later than the call that caused it. `queued_at` is that call's file and line."""
    error = error_of(failure)
    if line is not None:
        path, number = line[0].co_filename, line_number(line)
        source = linecache.getline(path, number).strip()
        error.add_note(
            f"This comes from a call queued earlier, at {describe_line(line)}"
            + (source and f":\n    {source}")
        )
        error.queued_at = (path, number)  # type: ignore[attr-defined]
    return error


_warned: dict[str, dict[str | tuple[str, type[Warning], int], int]] = {}


def warn(category: str, text: str, line: Line | None) -> None:
    path, number = (line[0].co_filename, line_number(line)) if line else ("<engine>", 0)
    kind = getattr(builtins, category, UserWarning)
    warnings.warn_explicit(text, kind, path, number, "__main__", _warned.setdefault(path, {}))


_noticed: set[str] = set()


def notice(text: str) -> None:
    """Tell the user something of our own, once."""
    if text not in _noticed:
        _noticed.add(text)
        print(f"Torchyard: {text}", file=sys.stderr)
