"""What every part is given: the options, the report, and peers that start when they are first wanted."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from benchmarks.report import Report
from benchmarks.rig.chromium import Chromium, chromium
from benchmarks.rig.network import Proxy, page_server
from benchmarks.rig.peers import TerminalPeer, in_terminal
from benchmarks.rig.server import Server, serve
from benchmarks.rig.tab import QUIET_PATH, Tab, open_tab

ADDED_DELAY_SECONDS = 0.05


@dataclass
class Bench:
    parts: list[str]
    workloads: list[str]
    rounds: int
    seconds: float
    fashion_mnist: Path
    torchvision_python: str | None
    stack: ExitStack
    report: Report = field(default_factory=Report)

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
    def distant_yard(self) -> Tab:
        proxy = self.stack.enter_context(closing(Proxy(self.server.port, ADDED_DELAY_SECONDS)))
        link = self.server.link(QUIET_PATH, proxy.port)
        return self.stack.enter_context(open_tab(self.browser, link)).start_peer()

    def reaches(self, by_workload: Mapping[str, float]) -> dict[str, float]:
        """Those of the workloads that were asked for."""
        return {name: reach for name, reach in by_workload.items() if name in self.workloads}


Part = Callable[[Bench], None]
