"""Packages in a terminal go into a folder that ends with the run, so the user's environment never changes."""

import atexit
import functools
import os
import shutil
import sys
import tempfile

from torchyard_client.installing.installer import Source, installer
from torchyard_client.installing.site import Site
from torchyard_client.terminal.downloads import Progress


def install(source: Source) -> None:
    installer.connect(source, Site(_places), Progress().show, lambda: None)


@functools.cache
def _places() -> tuple[str, str]:
    prefix = os.path.realpath(tempfile.mkdtemp(prefix="torchyard-packages-"))
    atexit.register(_remove, prefix, os.getpid())
    folder = os.path.join(prefix, "site-packages")  # by this name, its code is not taken for the script's
    os.mkdir(folder)
    others = (
        place for place, path in enumerate(sys.path) if path.endswith(("site-packages", "dist-packages"))
    )
    sys.path.insert(next(others, len(sys.path)), folder)
    return folder, prefix


def _remove(folder: str, maker: int) -> None:
    if os.getpid() == maker:  # and not a child that the script forked
        shutil.rmtree(folder, ignore_errors=True)
