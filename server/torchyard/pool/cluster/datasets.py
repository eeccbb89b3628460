"""Tells whether a node has the server's data sets, or only some other folder at the same path."""

import contextlib
import secrets
from pathlib import Path

_MARK = ".mark"


def read_mark(folder: str | None) -> str | None:
    if folder is not None:
        with contextlib.suppress(OSError, UnicodeError):
            return Path(folder, _MARK).read_text()
    return None


def mark(folder: str | None) -> str | None:
    """Give the folder a random mark, unless it has one."""
    if folder is not None:
        with contextlib.suppress(OSError), Path(folder, _MARK).open("x") as file:
            file.write(secrets.token_hex(16))
    return read_mark(folder)
