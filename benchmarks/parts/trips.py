"""Round trips: how many a script takes, and how long one is."""

from functools import partial

from benchmarks.checks import check_against_native
from benchmarks.report import ratios, spread
from benchmarks.rig.bench import Bench
from benchmarks.rig.chromium import chromium
from benchmarks.rig.network import echo_server
from benchmarks.rig.processes import wait_until_quiet
from benchmarks.rig.tab import QUIET_PATH, open_tab
from benchmarks.rounds import each, interleave, step_milliseconds

_READS = 1500
_STEPS = 20
_SMALL_READS = {
    "reads.elements": "`for v in t: v.item()`",
    "reads.slices": "`data[i:i+8]`",
    "reads.samples": "`Categorical.sample`",
}
_ELEMENTS = 1000


def measure(bench: Bench) -> None:
    _measure_item(bench)
    _measure_transformer(bench)
    _measure_reads(bench)


def _measure_item(bench: Bench) -> None:
    trips = {}
    for workload in bench.workloads:
        ours, native = (
            peer.ask("training.reading_every_step", workload=workload, steps=_STEPS)
            for peer in (bench.yard, bench.native)
        )
        check_against_native(f"{workload} with .item()", ours["losses"], native["losses"])
        trips[workload] = [ours["trips"] / _STEPS]
    bench.report.judge_each("plain loop with `.item()`, round trips a step", trips, "at most", 1, "")

    with echo_server() as echo, bench.browser.page(f"{bench.pages}/workers.html") as page:
        wait_until_quiet()
        turns = {
            "item": partial(bench.yard.ask, "reads.fresh_item", count=_READS),
            "echo": partial(page.call, "timeEcho", echo, _READS),
        }
        results = interleave(bench.rounds, turns)
    expected = bench.native.ask("reads.fresh_item", count=_READS)["values"]
    for figures in results["item"]:
        check_against_native("a fresh .item()", figures["values"], expected)
    item, bare = step_milliseconds(results["item"]), step_milliseconds(results["echo"])
    measure = "one fresh `.item()`, time against a bare WebSocket echo from a worker"
    bench.report.judge(measure, ratios(item, bare), "at most", 2, "x")
    busy = step_milliseconds(results["item"], "busy")
    rows = {"`x.add_(1).item()`": item, "of which Python in the browser": busy, "WebSocket echo": bare}
    bench.report.table("round trip", {name: {"milliseconds": spread(ms)} for name, ms in rows.items()})


def _measure_transformer(bench: Bench) -> None:
    """The counts do not vary, so there is one round."""
    reaches = {"first Run": 40, "later Run": 5}
    trips: dict[str, dict[str, list[float]]] = {run: {} for run in reaches}
    for workload in ("gpt", "nn.TransformerEncoder"):
        expected = bench.native.ask("training.first_step", workload=workload)["losses"]
        with chromium() as browser, open_tab(browser, bench.server.link(QUIET_PATH)) as tab:
            for run in reaches:
                figures = tab.start_peer().ask("training.first_step", workload=workload)
                check_against_native(f"{workload}'s first step", figures["losses"], expected)
                trips[run][workload] = [figures["trips"]]
    for run, reach in reaches.items():
        bench.report.judge_each(f"a first step's round trips, in a {run}", trips[run], "under", reach, "")


def _measure_reads(bench: Bench) -> None:
    """No trip for each element is taken to mean fewer than one for every twenty."""
    rows = {}
    for name, title in _SMALL_READS.items():
        ours, native = [], []
        for count in range(_ELEMENTS, _ELEMENTS + bench.rounds):
            ours.append(bench.yard.ask(name, count=count))
            native.append(bench.native.ask(name, count=count))
            check_against_native(title, ours[-1]["values"], native[-1]["values"])
        # The first round is the one that meets every index for the first time, so the worst counts.
        worst = max(each(ours, "trips"))
        bench.report.judge(f"{title}, round trips for {_ELEMENTS:,}", [worst], "under", _ELEMENTS / 20, "")
        rows[title] = {
            "Torchyard": spread(each(ours, "seconds", 1000)),
            "native": spread(each(native, "seconds", 1000)),
        }
    bench.report.table(f"milliseconds for {_ELEMENTS:,}", rows)
