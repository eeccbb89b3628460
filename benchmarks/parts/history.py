"""What `ui.history` costs in time and memory, and how soon a scrub is painted."""

import statistics
from functools import partial

from benchmarks.checks import check_against_native
from benchmarks.report import ratios
from benchmarks.rig.bench import Bench
from benchmarks.rig.processes import wait_until_quiet
from benchmarks.rig.tab import open_tab
from benchmarks.rounds import each, interleave

_STEPS = {"plain": 2000, "prepared": 4000}
_MANY_STEPS = 1_000_000
_COMPILER_SECONDS = 200


def measure(bench: Bench) -> None:
    costs, trips = {}, []
    for way, steps in _STEPS.items():
        ask = partial(
            bench.flat_yard.ask, "rewinding.train", workload="mlp", steps=steps, prepared=way == "prepared"
        )
        results = interleave(
            bench.rounds, {"with": partial(ask, keeps=True), "without": partial(ask, keeps=False)}
        )
        ours, theirs = results["with"], results["without"]
        check_against_native(f"a {way} loop with a history", ours[0]["losses"], theirs[0]["losses"])
        costs[way] = [ratio - 100 for ratio in ratios(each(ours, "seconds"), each(theirs, "seconds"), 100)]
        trips += [ours[-1]["trips"] - theirs[-1]["trips"]] * (way == "plain")
    bench.report.judge_each("cost of `ui.history` on mlp", costs, "under", 5, "%", headline=True)
    bench.report.judge("round trips that snapshots add to a plain loop", trips, "at most", 0, "")

    early, late = bench.flat_yard.ask("rewinding.memory", steps=_MANY_STEPS)["held"]
    measure = "the engine's growth with `ui.history`, from 100,000 steps to a million"
    bench.report.judge(measure, [(late[1] - early[1]) / 2**20], "at most", 4, " MiB", headline=True)
    columns = ("snapshots", "the engine's bytes", "Python's objects")
    rows = {"100,000 steps": early, "1,000,000 steps": late}
    bench.report.table(
        "after",
        {name: {c: f"{n:,}" for c, n in zip(columns, row, strict=True)} for name, row in rows.items()},
    )

    with open_tab(bench.browser, bench.server.link("/examples/classifier_lab")) as tab:
        frames = []
        for _ in range(bench.rounds):
            wait_until_quiet(_COMPILER_SECONDS)
            figures = tab.page.call("driver.labScrubs", 3, 2 * bench.seconds)
            frames.append(statistics.median(figures["scrubs"]) / figures["frame"])
    measure = "a scrub of the classifier lab until it is painted, in its ordinary frames"
    bench.report.judge(measure, frames, "at most", 3, "", headline=True)
    bench.report.note(
        "The cost is that of a history's first 2,000 plain or 4,000 flat prepared steps, against the same steps without "
        "one. An ordinary frame is the time between two new pictures while the lab trains."
    )
