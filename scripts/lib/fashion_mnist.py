"""Installs Debian's copy of Fashion-MNIST. The tests that need it are skipped where it is absent."""

import os
import shutil
from pathlib import Path

from steps import attempt, say

_FOLDER = Path("/usr/share/datasets/fashion-mnist")
_APT = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq")


def install_if_possible() -> None:
    if _FOLDER.is_dir():
        return
    if shutil.which("apt-get") and os.geteuid() == 0:
        say("Installing Fashion-MNIST with apt")
        attempt(*_APT, "update")
        attempt(*_APT, "install", "--yes", "--no-install-recommends", "dataset-fashion-mnist")
    if not _FOLDER.is_dir():
        say("The tests on Fashion-MNIST will be skipped: they need Debian's package dataset-fashion-mnist")
