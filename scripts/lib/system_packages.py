"""Installs Debian's packages for the tests: as root, or through sudo for one that they cannot do without."""

import os
import shutil
from functools import cache

from steps import attempt, say

_APT = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq")


def try_to_install(*packages: str, with_sudo: bool = False) -> None:
    is_root = os.geteuid() == 0
    if shutil.which("apt-get") and (is_root or with_sudo):
        say(f"Installing {' and '.join(packages)} with apt")
        apt = _APT if is_root else ("sudo", *_APT)
        _update(*apt)
        attempt(*apt, "install", "--yes", "--no-install-recommends", *packages)


@cache
def _update(*apt: str) -> None:
    attempt(*apt, "update")
