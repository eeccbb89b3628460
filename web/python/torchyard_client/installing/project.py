"""A project's requirements.txt. A line that cannot be met is reported, and the script runs all the same."""

import os
from pathlib import Path

from torchyard_client.installing.fulfilling import complain, fulfil, listed
from torchyard_client.installing.installer import InstallError, in_browser
from torchyard_client.installing.requirements import Requirements

FILE = "requirements.txt"

_handled: dict[Path, tuple[int, int]] = {}


def install_requirements(*folders: Path) -> None:
    """Those in each of these folders, unless they have been installed and are unchanged."""
    for path in (folder / FILE for folder in folders):
        if os.path.isfile(path):
            status = path.stat()
            if _handled.get(path) != (version := (status.st_mtime_ns, status.st_size)):
                _install(path)
                _handled[path] = version


def _install(path: Path) -> None:
    asked = Requirements()
    try:
        asked.add_file(path)
        # In a terminal the user has chosen their versions, and did not ask for this as they do with a line.
        plan = fulfil(asked, lambda line: None, origin=f"{FILE}: ", keep_installed=not in_browser())
    except InstallError as error:
        complain(f"ERROR: {FILE} was not installed. {error}")
        return
    if plan["wheels"] and not in_browser():
        complain(f"torchyard: Installed for this run, from {FILE}: {listed(plan)}")
