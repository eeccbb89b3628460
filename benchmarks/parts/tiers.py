"""What the compiler costs a prepared step at its start, and how long it takes with nothing in its cache."""

import time
from functools import partial

from benchmarks.checks import PREPARED_TOLERANCE, check_against_native, check_training
from benchmarks.command import say
from benchmarks.report import cells_by_peer, number, ratios
from benchmarks.rig.bench import Bench
from benchmarks.rig.peers import Figures
from benchmarks.rig.processes import wait_until_quiet
from benchmarks.rig.server import serve_with_nothing_compiled
from benchmarks.rig.tab import QUIET_PATH, Tab, open_tab
from benchmarks.rounds import describe_tier, each, interleave

_COLD_WORKLOADS = ("tiny", "mlp")
_COLD_SECONDS = 60
_NO_LATER = 1.1
_SPARES_SECONDS = 2
"""After Run, in which the page begins to boot its spare Pythons."""
_ON, _OFF = "with the step in the compiler's cache", "with the compiler off"


def measure(bench: Bench) -> None:
    _measure_first_loss(bench)
    _measure_takeover(bench)


def _measure_first_loss(bench: Bench) -> None:
    def in_a_new_run(tab: Tab) -> Figures:
        tab.start_peer()
        time.sleep(_SPARES_SECONDS)
        wait_until_quiet()
        return {name: tab.ask("prepared.first_loss", workload=name) for name in bench.workloads}

    tabs = {_ON: bench.yard, _OFF: bench.flat_yard}
    for name in bench.workloads:
        say(f"warming up {name}")
        for tab in tabs.values():
            tab.ask("prepared.timed", workload=name, steps=1)
    results = interleave(bench.rounds, {title: partial(in_a_new_run, tab) for title, tab in tabs.items()})
    times: dict[str, dict[str, list[float]]] = {name: {} for name in bench.workloads}
    for name in bench.workloads:
        expected = bench.native.ask("native.timed", workload=name, way="eager", steps=1)["losses"]
        for title, runs in results.items():
            rounds = [run[name] for run in runs]
            for figures in rounds:
                check_against_native(f"{name}'s first loss", figures["losses"], expected, PREPARED_TOLERANCE)
            times[name][title] = each(rounds, "seconds", 1000)
    against = {name: ratios(ms[_ON], ms[_OFF]) for name, ms in times.items()}
    measure = "`prepare` to its first loss, time against the compiler off"
    bench.report.judge_each(measure, against, "at most", _NO_LATER, "x", headline=True)
    bench.report.table("milliseconds to the first loss", cells_by_peer(times))
    bench.report.note(
        f"Each round is a new Run. The first loss should come no later with the compiler, and {_NO_LATER}x allows "
        "for noise."
    )


def _measure_takeover(bench: Bench) -> None:
    results = {name: _cold_takeover(bench, name) for name in bench.chosen or _COLD_WORKLOADS}
    tiers = {name: describe_tier([figures]) for name, figures in results.items()}
    measured = ", ".join(
        f"{number(figures['waited'])} s" if tiers[name] == "compiled" else f"never ({tiers[name]})"
        for name, figures in results.items()
    )
    met = all(tiers[name] == "compiled" and results[name]["waited"] < _COLD_SECONDS for name in results)
    measure = f"until the compiled step takes over, with a cold cache: {', '.join(results)}"
    bench.report.row(measure, f"under {_COLD_SECONDS} s", measured, met, headline=True)
    bench.report.note(
        "The takeover is timed once, from `prepare`, on a new server with an empty cache. Training goes on meanwhile."
    )


def _cold_takeover(bench: Bench, workload: str) -> Figures:
    say(f"compiling {workload} with a cold cache")
    with (
        serve_with_nothing_compiled() as server,
        open_tab(bench.browser, server.link(QUIET_PATH)) as tab,
    ):
        figures = tab.start_peer().ask("prepared.takeover", workload=workload)
    expected = bench.native.ask("native.timed", workload=workload, way="eager", steps=figures["steps"])
    check_training(f"{workload}, after the takeover", figures, expected)
    return figures
