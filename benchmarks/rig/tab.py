"""The playground in a window, worked through its own controls by pages/driver.js."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.programs import project
from benchmarks.rig.chromium import Chromium, Page
from benchmarks.rig.peers import Figures
from benchmarks.rig.processes import ROOT, wait_until_quiet

QUIET_PATH = "/examples/curve_fit"
"""An address at which nothing runs until Run is pressed."""


class Tab:
    def __init__(self, page: Page) -> None:
        self.page = page

    def open(self, entry: str) -> None:
        """Open the programs as a project, and wait until the page has nothing left to do."""
        self.page.call("driver.open", project(entry))
        wait_until_quiet()

    def start_peer(self, entry: str = "main.py") -> "Tab":
        """Start a new Run that waits for input, so that `ask` works."""
        self.page.call("driver.open", project(entry))
        self.page.call("driver.startPeer")
        wait_until_quiet()
        return self

    def ask(self, name: str, **arguments: Any) -> Figures:
        return dict(json.loads(self.page.call("driver.ask", json.dumps([name, arguments]))))


@contextmanager
def open_tab(browser: Chromium, link: str, then: str = "") -> Iterator[Tab]:
    """`then` is JavaScript to run as the page begins to load."""
    driver = (ROOT / "benchmarks/pages/driver.js").read_text()
    with browser.page(link, f"if (window === top) {{ {driver}\n{then} }}") as page:
        yield Tab(page)
