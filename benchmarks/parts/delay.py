"""A prepared step on a server that is 50 ms away, beside one on loopback."""

from functools import partial

from benchmarks.checks import BenchmarkError, check_training
from benchmarks.command import say
from benchmarks.report import ratios
from benchmarks.rig.bench import ADDED_DELAY_SECONDS, Bench
from benchmarks.rounds import interleave, step_milliseconds, steps_for

_CALLS = {"`prepared.run(n)`": False, "`prepared.run(n, on_progress)`": True}


def measure(bench: Bench) -> None:
    trip = bench.distant_yard.ask("reads.fresh_item", count=2, warm_up=1)["seconds"] / 2
    if trip < ADDED_DELAY_SECONDS:
        raise BenchmarkError(f"A read through the delaying proxy took only {trip * 1000:.1f} ms.")
    seconds = 1.5 * bench.seconds
    for call, progress in _CALLS.items():
        shares = {name: _share(bench, name, progress, seconds) for name in bench.workloads}
        bench.report.judge_each(f"{call}, 50 ms of delay, rate against loopback", shares, "at least", 90, "%")
    bench.report.note(
        f"A timed run lasts about {seconds:g} s on loopback, and takes as many steps with the delay. "
        "A longer run loses less to it."
    )


def _share(bench: Bench, workload: str, progress: bool, seconds: float) -> list[float]:
    say(f"{workload} with a delay")
    near, far = (
        partial(tab.ask, "prepared.timed", workload=workload, progress=progress)
        for tab in (bench.yard, bench.distant_yard)
    )
    steps = steps_for(seconds, near)
    results = interleave(bench.rounds, {"near": partial(near, steps=steps), "far": partial(far, steps=steps)})
    expected = bench.native.ask("native.timed", workload=workload, way="eager", steps=steps)
    for figures in results["near"] + results["far"]:
        check_training(f"{workload}, prepared", figures, expected)
    return ratios(step_milliseconds(results["near"]), step_milliseconds(results["far"]), 100)
