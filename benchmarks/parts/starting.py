"""The wait for a first loss: after Run, on a second visit and on a first."""

import re
import time
from contextlib import closing
from functools import partial

from benchmarks.checks import BenchmarkError, check_against_native
from benchmarks.command import say
from benchmarks.report import ratios, spread
from benchmarks.rig.bench import Bench
from benchmarks.rig.chromium import Chromium, chromium
from benchmarks.rig.network import Proxy
from benchmarks.rig.peers import Figures, in_terminal
from benchmarks.rig.processes import ROOT, wait_until_quiet
from benchmarks.rig.tab import QUIET_PATH, open_tab
from benchmarks.rounds import each, interleave

_ENTRY = "first_loss.py"
_FIRST_EXAMPLE = ROOT / "playground_examples/curve_fit/main.py"
_EXAMPLE_DIGITS = 1e-4
_STAY_SECONDS = 5


def measure_click(bench: Bench) -> None:
    def in_the_terminal() -> Figures:
        wait_until_quiet()
        began = time.perf_counter()
        with in_terminal(entry=_ENTRY) as script:
            loss = script.line_after("loss ")
            return {"milliseconds": 1000 * (time.perf_counter() - began), "output": f"loss {loss}"}

    with open_tab(bench.browser, bench.server.link(QUIET_PATH)) as tab:

        def in_the_page() -> Figures:
            tab.open(_ENTRY)
            return dict(tab.page.call("driver.runToFirstLoss"))

        results = interleave(bench.rounds, {"Run": in_the_page, "`python script.py`": in_the_terminal})
    ours, native = ([_first_loss(figures) for figures in rounds] for rounds in results.values())
    check_against_native("the first loss after Run", ours, native)
    times = {name: each(rounds, "milliseconds") for name, rounds in results.items()}
    measure = "Run click to first loss, time against `python script.py`"
    bench.report.judge(measure, ratios(times["Run"], times["`python script.py`"]), "at most", 0.25, "x")
    bench.report.table(
        "to the mlp's first loss", {name: {"milliseconds": spread(ms)} for name, ms in times.items()}
    )


def measure_visits(bench: Bench) -> None:
    """Each round has a new profile. Its visits go through a proxy without delay, which counts the bytes."""
    rounds = []
    for number in range(bench.rounds):
        with chromium() as browser, closing(Proxy(bench.server.port)) as proxy:
            visit, boot = partial(_visit, bench, browser, proxy), partial(_boot_pyodide, bench, browser)
            results = {"first": visit(first=True)}
            boot()  # so that Pyodide's files are in the cache too
            turns = [("second", partial(visit, first=False)), ("pyodide", boot)]
            rounds.append(results | {name: turn() for name, turn in turns[:: -1 if number % 2 else 1]})
    first, second, pyodide = (
        [results[name] for results in rounds] for name in ("first", "second", "pyodide")
    )
    expected = [bench.native.ask("example.first_loss", entry=str(_FIRST_EXAMPLE))["loss"]]
    for figures in first + second:
        check_against_native("the example's first loss", [_first_loss(figures)], expected, _EXAMPLE_DIGITS)

    judge = bench.report.judge
    against_boot = {
        title: ratios(each(visits, "loss"), each(pyodide, "milliseconds"))
        for title, visits in (("first", first), ("second", second))
    }
    measure, reach = "a visit to the first loss, against a plain Pyodide boot", {"first": 1.3, "second": 0.4}
    bench.report.judge_each(measure, against_boot, "at most", reach, "x", headline=True)
    judge("second visit, fetched", each(second, "bytes", 1e-3), "under", 100, " kB")
    lead = [figures["python"] - figures["editor"] for figures in first]
    bench.report.row(
        "first visit, editor usable before Python is", "yes", f"{spread(lead, ' ms')} sooner", min(lead) > 0
    )
    judge("first visit, fetched to the first loss", each(first, "bytes", 1e-6), "under", 12, " MB")

    columns = {"editor": "editor", "Python running": "python", "first loss": "loss"}
    rows = {
        title: {column: spread(each(visits, name)) for column, name in columns.items()}
        for title, visits in (("first visit", first), ("second visit", second))
    }
    title = f"plain Pyodide {pyodide[0]['version']}, cached"
    rows[title] = {"Python running": spread(each(pyodide, "milliseconds"))}
    bench.report.table("milliseconds from navigation", rows)


def _visit(bench: Bench, browser: Chromium, proxy: Proxy, first: bool) -> Figures:
    """A first visit runs the first example by itself. On a second, Run is pressed as soon as it shows."""
    say("a first visit" if first else "a second visit")
    before = proxy.bytes_fetched
    watch = f"driver.watchVisit({'false' if first else 'true'});"
    with open_tab(browser, bench.server.link("/", proxy.port), watch) as tab:
        figures: Figures = tab.page.call("driver.visit") | {"bytes": proxy.bytes_fetched - before}
        if first:  # the visitor stays a while, so the page can store what it wants to
            tab.page.call("driver.stop")
            time.sleep(_STAY_SECONDS)
            wait_until_quiet()
    return figures


def _boot_pyodide(bench: Bench, browser: Chromium) -> Figures:
    with browser.page(f"{bench.pages}/workers.html?pyodide") as page:
        return dict(page.call("pyodideBoot"))


def _first_loss(figures: Figures) -> float:
    if found := re.search(r"loss +(\d[\d.e-]*)", figures["output"]):
        return float(found[1])
    raise BenchmarkError(f"No loss was printed in: {figures['output']}")
