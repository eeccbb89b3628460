"""Finds a browser for the tests, or installs one."""

import os
import shutil
import subprocess

from environment import PYTHON
from steps import SetupError, attempt, say
from system_packages import try_to_install

_SETTING = "TORCHYARD_BROWSER"
_PACKAGES = ("chromium", "fonts-liberation")
_COMMANDS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_ASK_PLAYWRIGHT = """
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    print(playwright.chromium.executable_path)
"""


def install_if_possible() -> None:
    """The way that needs neither `.venv` nor a password."""
    if not (os.environ.get(_SETTING) or _on_this_machine()):
        try_to_install(*_PACKAGES)


def find_or_install() -> str:
    """The path of a Chromium that starts."""
    if chosen := os.environ.get(_SETTING):
        if path := _working(chosen):
            return path
        raise SetupError(f"{_SETTING} names {chosen}, which does not start.")
    if path := _on_this_machine() or _playwrights() or _download() or _from_apt():
        return path
    raise SetupError(f"Found no browser, and could install none. Install Chromium, or set {_SETTING} to it.")


def _working(command: str) -> str | None:
    path = shutil.which(command)
    return path if path and attempt(path, "--version", quiet=True) else None


def _on_this_machine() -> str | None:
    return next(filter(None, map(_working, _COMMANDS)), None)


def _playwrights() -> str | None:
    answer = subprocess.run([PYTHON, "-c", _ASK_PLAYWRIGHT], capture_output=True, text=True, check=False)
    return _working(answer.stdout.strip())


def _download() -> str | None:
    say("Downloading Playwright's Chromium")
    os.environ.setdefault("PLAYWRIGHT_DOWNLOAD_CONNECTION_TIMEOUT", "10000")
    attempt(PYTHON, "-m", "playwright", "install", "--no-shell", "chromium", quiet=True)
    return _playwrights()


def _from_apt() -> str | None:
    try_to_install(*_PACKAGES, with_sudo=True)
    return _on_this_machine() or _playwrights()
