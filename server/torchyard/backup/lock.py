"""Keeps a server and a restore out of each other's data folder. It imports little, since `serve` starts with it."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from torchyard.db import StoreError
from torchyard.db.folders import locked

UNFINISHED = "restore-unfinished"
"""A file that lies in the data folder until a restore is whole, and lists what that puts there."""


@contextlib.contextmanager
def serving(data_dir: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # with its token and database elsewhere, a server needs no folder
            stack.enter_context(_locked(data_dir, fcntl.LOCK_SH, "is being restored. Wait for that to end"))
        if os.path.exists(data_dir / UNFINISHED):
            raise StoreError(f"A restore into {data_dir} was interrupted. Run `torchyard restore` again.")
        yield


def restoring(data_dir: Path) -> contextlib.AbstractContextManager[None]:
    refusal = "is being served or restored. Stop that, and restore into a new --data-dir"
    return _locked(data_dir, fcntl.LOCK_EX, refusal)


@contextlib.contextmanager
def _locked(data_dir: Path, how: int, refusal: str) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(data_dir, how | fcntl.LOCK_NB))
        except BlockingIOError:
            raise StoreError(f"{data_dir} {refusal}.") from None
        yield
