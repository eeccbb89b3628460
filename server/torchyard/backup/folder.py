"""Reads the data folder while a server, or another command, changes it."""

import contextlib
import os
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

from torchyard.backup.archive import is_backup

_DRAFTS = (".draft-", ".adding-")
_TRIES = 20
_OPEN_FILES = 200


def files_under(
    folder: Path, left_out: Collection[Path], above: Collection[Path] = ()
) -> Iterator[tuple[Path, IO[bytes]]]:
    """All but caches, drafts and earlier backups. It follows links, as the server does."""
    if folder.resolve() in above or (folder / "CACHEDIR.TAG").exists():
        return
    with contextlib.ExitStack() as stack:
        paths, opened = _at_one_moment(folder, left_out, stack)
        for path in paths:
            with contextlib.suppress(FileNotFoundError):
                if path in opened or path.is_file():
                    with opened.get(path) or path.open("rb") as file:
                        if not is_backup(file):
                            yield path, file
    for path in filter(Path.is_dir, paths):
        yield from files_under(path, left_out, [*above, folder.resolve()])


def _at_one_moment(
    folder: Path, left_out: Collection[Path], stack: contextlib.ExitStack
) -> tuple[list[Path], dict[Path, IO[bytes]]]:
    """A data set may be replaced at any time, but files that are open stay as they were, and belong together."""
    paths: list[Path] = []
    for _ in range(_TRIES):
        with contextlib.suppress(FileNotFoundError):
            before = _version(folder)
            paths = sorted(each for each in folder.iterdir() if not each.name.startswith(_DRAFTS))
            paths = [path for path in paths if path not in left_out]
            files = list(filter(Path.is_file, paths))[:_OPEN_FILES]
            opened: dict[Path, IO[bytes]] = {path: stack.enter_context(path.open("rb")) for path in files}
            if _version(folder) == before:
                return paths, opened
        stack.close()
        time.sleep(0.01)
    return paths, {}


def _version(folder: Path) -> tuple[int, int]:
    status = os.stat(folder)
    return status.st_ino, status.st_mtime_ns
