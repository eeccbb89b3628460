"""What `ui.history` costs in time and memory, and how soon a scrub is painted."""

import statistics
from functools import partial

from benchmarks.checks import BenchmarkError, check_against_native
from benchmarks.rig.bench import Bench
from benchmarks.rig.processes import wait_until_quiet
from benchmarks.rig.tab import open_tab
from benchmarks.rounds import describe_tier, each

_MANY_STEPS = 1_000_000
_COMPILER_SECONDS = 200


def measure(bench: Bench) -> None:
    _measure_time(bench)
    _measure_memory(bench)
    _measure_scrubs(bench)


def _measure_time(bench: Bench) -> None:
    results = {}
    for way, tab in {"plain": bench.flat_yard, "flat": bench.flat_yard, "compiled": bench.yard}.items():
        ask = partial(tab.ask, "rewinding.cost", workload="mlp", prepared=way != "plain")
        results[way] = rounds = [ask() for _ in range(bench.rounds)]
        check_against_native(f"{way} steps with a history", each(rounds, "loss"), each(rounds, "expected"))
        if way != "plain" and not (tier := describe_tier(rounds)).startswith(way):
            raise BenchmarkError(f"The {way} steps were {tier}")
    costs = {way: [100 * (ratio - 1) for ratio in each(rounds, "ratio")] for way, rounds in results.items()}
    bench.report.judge_each("cost of `ui.history` on mlp", costs, "under", 5, "%", headline=True)
    trips = each(results["plain"], "trips")
    bench.report.judge("round trips that snapshots add to a plain loop", trips, "at most", 0, "")
    bench.report.note(
        "Two equal models train in alternating slices of 400 steps, and must end with equal losses. One has a history, "
        f"which takes its first {results['plain'][0]['snapshots']} snapshots. Flat and compiled are a prepared step's tiers."
    )


def _measure_memory(bench: Bench) -> None:
    early, late = bench.flat_yard.ask("rewinding.memory", steps=_MANY_STEPS)["held"]
    measure = "the engine's growth with `ui.history`, from 100,000 steps to a million"
    bench.report.judge(measure, [(late[1] - early[1]) / 2**20], "at most", 4, " MiB", headline=True)
    columns = ("snapshots", "the engine's bytes", "Python's objects")
    rows = {"100,000 steps": early, "1,000,000 steps": late}
    bench.report.table(
        "after",
        {name: {c: f"{n:,}" for c, n in zip(columns, row, strict=True)} for name, row in rows.items()},
    )


def _measure_scrubs(bench: Bench) -> None:
    with open_tab(bench.browser, bench.server.link("/examples/classifier_lab")) as tab:
        frames = []
        for _ in range(bench.rounds):
            wait_until_quiet(_COMPILER_SECONDS)
            figures = tab.page.call("driver.labScrubs", 3, 2 * bench.seconds)
            frames.append(statistics.median(figures["scrubs"]) / figures["frame"])
    measure = "a scrub of the classifier lab until it is painted, in its ordinary frames"
    bench.report.judge(measure, frames, "at most", 3, "", headline=True)
    bench.report.note("An ordinary frame is the time between two new pictures while the lab trains.")
