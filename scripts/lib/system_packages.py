"""Installs Debian's packages for the tests, where that needs no password."""

import os
import shutil

from steps import attempt, say

_APT = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq")


def try_to_install(package: str) -> None:
    if shutil.which("apt-get") and os.geteuid() == 0:
        say(f"Installing {package} with apt")
        attempt(*_APT, "update")
        attempt(*_APT, "install", "--yes", "--no-install-recommends", package)
