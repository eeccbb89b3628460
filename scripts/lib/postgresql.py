"""Finds PostgreSQL's server programs, or installs them. The tests start a private server of their own."""

import shutil
from pathlib import Path

from steps import say
from system_packages import try_to_install

_USUAL_PLACES = (
    "usr/lib/postgresql/*/bin/initdb",
    "usr/pgsql-*/bin/initdb",
    "opt/homebrew/opt/postgresql*/bin/initdb",
    "usr/local/opt/postgresql*/bin/initdb",
)


def find() -> Path | None:
    """The folder that holds `initdb` and `postgres`."""
    found = [path for place in _USUAL_PLACES for path in sorted(Path("/").glob(place), reverse=True)]
    if on_path := shutil.which("initdb"):
        found.insert(0, Path(on_path).resolve())
    return next((path.parent for path in found if path.with_name("postgres").exists()), None)


def install_if_possible() -> None:
    if find() is None:
        try_to_install("postgresql")
    if find() is None:
        say("The tests on PostgreSQL will be skipped: install its server, so that `initdb` is on PATH")
