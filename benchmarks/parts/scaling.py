"""Ten times the work should cost about ten times the time and the memory, and a queue nothing more."""

import statistics
from dataclasses import dataclass
from functools import partial

from benchmarks.checks import EXACTLY, PREPARED_TOLERANCE, check_against_native
from benchmarks.command import say
from benchmarks.report import number, ratios, spread
from benchmarks.rig.bench import Bench
from benchmarks.rig.peers import Figures
from benchmarks.rig.processes import HAS_PROC, MemoryWatch, descendants, wait_until_quiet
from benchmarks.rig.tab import QUIET_PATH, Tab, open_tab
from benchmarks.rounds import each, interleave

_LINEAR = 12
_NOISE_MB = 32
"""Allocators and garbage collectors move a process's size by this much for no reason."""


@dataclass(frozen=True)
class _Case:
    function: str
    size: int
    unit: str
    per_unit: int = 1
    memory_factor: int = _LINEAR
    tolerance: float = EXACTLY

    def title(self, size: int) -> str:
        return f"{number(size / self.per_unit)} {self.unit}"


_CASES = (
    _Case("growth.transfer", 256_000_000, "MB up and down", per_unit=10**6),
    _Case("growth.steps", 3000, "steps without a read", memory_factor=1),
    _Case("growth.tensors", 100_000, "live tensors"),
    _Case("growth.program", 10_000, "operations in a prepared step", tolerance=PREPARED_TOLERANCE),
)


def measure(bench: Bench) -> None:
    rows: dict[str, dict[str, str]] = {}
    with open_tab(bench.browser, bench.server.link(QUIET_PATH)) as tab:
        for case in _CASES:
            say(case.title(case.size))
            _warm_up(tab.start_peer())
            rows |= _measure_case(bench, tab, case)
    bench.report.table("scaling", rows)
    bench.report.note(
        f"Linear is taken as at most {_LINEAR} times for ten times the work, and bounded as no more at all. "
        f"Memory is the peak growth of resident size in a fresh Run after a warm-up, with {_NOISE_MB} MB allowed for noise."
    )


def _warm_up(tab: Tab) -> None:
    """While the browser optimises a fresh Python, its own size moves by up to 100 MB, whatever the script does."""
    tab.ask("training.reading_every_step", workload="tiny", steps=2000)


def _measure_case(bench: Bench, tab: Tab, case: _Case) -> dict[str, dict[str, str]]:
    tab.ask(case.function, size=case.size // 100)
    wait_until_quiet()
    watch = MemoryWatch(
        {
            "browser": [bench.browser.pid, *descendants(bench.browser.pid)],
            "server": [bench.server.pid],
            "engine": descendants(bench.server.pid),
        }
    )

    def turn(size: int) -> Figures:
        with watch.on():
            figures = tab.ask(case.function, size=size)
        return figures | {"megabytes": {name: grown / 1e6 for name, grown in watch.growth.items()}}

    sizes = {case.title(size): size for size in (case.size // 10, case.size)}
    results = interleave(bench.rounds, {title: partial(turn, size) for title, size in sizes.items()})
    rows = {}
    for title, rounds in results.items():
        expected = bench.native.ask(case.function, size=sizes[title])["values"]
        for figures in rounds:
            check_against_native(title, figures["values"], expected, case.tolerance)
        rows[title] = {"milliseconds": spread(each(rounds, "seconds", 1000))}
        if "up" in rounds[0]:
            rows[title]["milliseconds"] += (
                f", {number(statistics.median(each(rounds, 'up', 1000)))} of them up"
            )
        if HAS_PROC:
            rows[title] |= {f"{name}, MB": f"{mb:,.0f}" for name, mb in rounds[0]["megabytes"].items()}
    _judge(bench, case, *results.values())
    return rows


def _judge(bench: Bench, case: _Case, small: list[Figures], large: list[Figures]) -> None:
    title = case.title(case.size)
    slowdown = ratios(each(large, "seconds"), each(small, "seconds"))
    bench.report.judge(f"{title}, time against a tenth", slowdown, "at most", _LINEAR, "x")

    measure, reach = (
        f"{title}, peak memory against a tenth",
        "bounded" if case.memory_factor == 1 else "linear",
    )
    if not HAS_PROC:
        return bench.report.row(measure, reach, "needs Linux", None)
    # Only the first round tells: it does the small size first, and WebAssembly never gives memory back.
    before, after = (sum(rounds[0]["megabytes"].values()) for rounds in (small, large))
    met = after <= case.memory_factor * before + _NOISE_MB
    bench.report.row(measure, reach, f"{after:,.0f} MB against {before:,.0f} MB", met)
