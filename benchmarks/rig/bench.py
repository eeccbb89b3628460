"""What every part is given: the options, the report, and peers that start when they are first wanted."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from benchmarks.command import WORKLOADS
from benchmarks.report import Report
from benchmarks.rig.chromium import Chromium, chromium
from benchmarks.rig.network import Proxy, page_server
from benchmarks.rig.peers import TerminalPeer, in_terminal
from benchmarks.rig.server import Server, serve
from benchmarks.rig.tab import QUIET_PATH, Tab, open_tab

ADDED_DELAY_SECONDS = 0.05


@dataclass
class Bench:
    chosen: list[str] | None
    """The workloads that were asked for by name."""
    rounds: int
    seconds: float
    fashion_mnist: Path
    torchvision_python: str | None
    stack: ExitStack
    report: Report = field(default_factory=Report)

    @property
    def workloads(self) -> list[str]:
        return self.chosen or list(WORKLOADS)

    @cached_property
    def server(self) -> Server:
        return self.stack.enter_context(serve("cpu"))

    @cached_property
    def browser(self) -> Chromium:
        return self.stack.enter_context(chromium())

    @cached_property
    def pages(self) -> str:
        return self.stack.enter_context(page_server())

    @cached_property
    def native(self) -> TerminalPeer:
        return self.stack.enter_context(in_terminal())

    @cached_property
    def yard(self) -> Tab:
        """Torchyard on loopback, in a Run that the parts share."""
        return self.stack.enter_context(open_tab(self.browser, self.server.link(QUIET_PATH))).start_peer()

    @cached_property
    def flat_yard(self) -> Tab:
        """The same, on a server whose compiler is switched off."""
        server = self.stack.enter_context(serve("cpu", TORCHYARD_COMPILE="0"))
        return self.stack.enter_context(open_tab(self.browser, server.link(QUIET_PATH))).start_peer()

    @cached_property
    def distant_yard(self) -> Tab:
        proxy = self.stack.enter_context(closing(Proxy(self.server.port, ADDED_DELAY_SECONDS)))
        link = self.server.link(QUIET_PATH, proxy.port)
        return self.stack.enter_context(open_tab(self.browser, link)).start_peer()


class Part(NamedTuple):
    title: str
    """The heading of its section in the page."""
    measure: Callable[[Bench], None]
