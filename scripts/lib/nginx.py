"""Finds nginx, or installs it. A test starts a private one, as the TLS proxy that the docs describe."""

import shutil

from steps import say
from system_packages import try_to_install


def find() -> str | None:
    return shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


def install_if_possible() -> None:
    if find() is None:
        try_to_install("nginx-light")
    if find() is None:
        say("The test behind a proxy will be skipped: install nginx")
