"""Locks a folder across processes, and makes its names last."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def locked(folder: Path, how: int) -> Iterator[None]:
    """`how` is flock's operation. The folder is made if it is missing."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, how)
        yield


def sync_folder(folder: Path) -> None:
    """Puts the names of its files on disk."""
    with _opened(folder) as descriptor:
        os.fsync(descriptor)


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
