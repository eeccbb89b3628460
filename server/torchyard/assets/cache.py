"""Things that are slow to make and named after what they are made from. Any of them may be deleted."""

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from torchyard.settings import cache_dir

_KEEP_SECONDS = 14 * 24 * 3600


@functools.cache
def _folder() -> Path:
    folder = cache_dir() / "assets-v1"
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        return folder
    # A read-only home, as in many containers, costs time at each start and nothing else.
    scratch = Path(tempfile.mkdtemp(prefix="torchyard-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return scratch


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """The file or folder of this name. If there is none yet, `make` creates it at the path it is given."""
    path = _folder() / name
    if path.exists():
        os.utime(path)
        return path
    _prune()
    with tempfile.TemporaryDirectory(dir=_folder()) as scratch:
        draft = Path(scratch, name)
        make(draft)
        try:
            draft.rename(path)
        except OSError:
            if not path.exists():  # otherwise another process made the same thing first
                raise
    return path


def _prune() -> None:
    for path in _folder().iterdir():
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime < _KEEP_SECONDS:
                continue
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
