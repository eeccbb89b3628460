"""Installs Debian's copy of Fashion-MNIST. The tests that need it are skipped where it is absent."""

from pathlib import Path

from steps import say
from system_packages import try_to_install

_FOLDER = Path("/usr/share/datasets/fashion-mnist")


def install_if_possible() -> None:
    if _FOLDER.is_dir():
        return
    try_to_install("dataset-fashion-mnist")
    if not _FOLDER.is_dir():
        say("The tests on Fashion-MNIST will be skipped: they need Debian's package dataset-fashion-mnist")
