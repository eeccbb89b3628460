"""Training speed: the parts prepared, delay, tfjs and plain, which share their rounds and their baselines."""

from collections.abc import Callable
from functools import partial

from benchmarks.checks import EXACTLY, PREPARED_TOLERANCE, BenchmarkError, check_against_native
from benchmarks.command import say
from benchmarks.report import ratios, spread
from benchmarks.rig.bench import ADDED_DELAY_SECONDS, Bench
from benchmarks.rig.peers import Figures
from benchmarks.rig.tensorflow import fastest_tensorflow
from benchmarks.rounds import interleave, prepared_steps_for, step_milliseconds

PARTS = ("prepared", "delay", "tfjs", "plain")

_AGAINST_NATIVE = {"tiny": 1.5, "mlp": 1.3, "cnn": 0.95, "gpt": 0.95}
_AGAINST_TENSORFLOW = {"tiny": 2.0, "mlp": 5.0, "cnn": 50.0}
_PLAIN_LOOP = {"tiny": 2.5, "mlp": 1.3, "cnn": 1.1, "gpt": 1.5}

_NATIVE, _PLAIN, _TENSORFLOW = "native eager", "plain loop", "TensorFlow.js"
_RUN, _PROGRESS = "`prepared.run(n)`", "`prepared.run(n, on_progress)`"
_DELAYED = ", 50 ms of delay"
_TOLERANCES = {_NATIVE: EXACTLY, _PLAIN: EXACTLY, _TENSORFLOW: 2e-3}

Times = dict[str, dict[str, list[float]]]
"""Milliseconds a step in each round, by workload and by peer."""


def measure(bench: Bench) -> None:
    times = {workload: _measure_workload(bench, workload) for workload in bench.workloads}
    _judge(bench, times)
    peers = dict.fromkeys(peer for by_peer in times.values() for peer in by_peer)
    cells = {peer: {name: spread(ms[peer]) for name, ms in times.items() if peer in ms} for peer in peers}
    bench.report.table("milliseconds a step", cells)


def _measure_workload(bench: Bench, workload: str) -> dict[str, list[float]]:
    say(f"training {workload}")
    results = interleave(bench.rounds, _turns(bench, workload))
    expected = max((figures["losses"] for figures in results[_NATIVE]), key=len)
    for peer, rounds in results.items():
        tolerance = _TOLERANCES.get(peer, PREPARED_TOLERANCE)
        for figures in rounds:
            check_against_native(f"{workload}, {peer}", figures["losses"], expected, tolerance)
    times = {}
    for peer, rounds in results.items():
        times[peer] = step_milliseconds(rounds)
        if peer == _PLAIN:
            times["of which Python in the browser"] = step_milliseconds(rounds, "busy")
    return times


def _turns(bench: Bench, workload: str) -> dict[str, Callable[[], Figures]]:
    timed = {"workload": workload, "seconds": bench.seconds}
    turns: dict[str, Callable[[], Figures]] = {_NATIVE: partial(bench.native.ask, "training.plain", **timed)}
    if "plain" in bench.parts:
        turns[_PLAIN] = partial(bench.yard.ask, "training.plain", **timed)
    if not {"prepared", "delay", "tfjs"} & set(bench.parts):
        return turns

    trial = partial(bench.yard.ask, "training.prepared", workload=workload)
    run = {"workload": workload, "steps": prepared_steps_for(1.5 * bench.seconds, trial)}
    turns[_RUN] = partial(bench.yard.ask, "training.prepared", **run)
    if "delay" in bench.parts:
        _check_delay(bench)
        turns[_RUN + _DELAYED] = partial(bench.distant_yard.ask, "training.prepared", **run)
        for name, tab in ((_PROGRESS, bench.yard), (_PROGRESS + _DELAYED, bench.distant_yard)):
            turns[name] = partial(tab.ask, "training.prepared", progress=True, **run)
    if "tfjs" in bench.parts and workload in _AGAINST_TENSORFLOW:
        turns[_TENSORFLOW] = fastest_tensorflow(bench, workload)
    return turns


def _check_delay(bench: Bench) -> None:
    trip = bench.distant_yard.ask("reads.fresh_item", count=2, warm_up=1)["seconds"] / 2
    if trip < ADDED_DELAY_SECONDS:
        raise BenchmarkError(f"A read through the delaying proxy took only {trip * 1000:.1f} ms.")


def _judge(bench: Bench, times: Times) -> None:
    judge = bench.report.judge

    def against(workload: str, first: str, second: str, scale: float = 1) -> list[float]:
        return ratios(times[workload][first], times[workload][second], scale)

    if "prepared" in bench.parts:
        for name, reach in bench.reaches(_AGAINST_NATIVE).items():
            measure = f"`prepared.run`, rate against native eager: {name}"
            judge(measure, against(name, _NATIVE, _RUN), "at least", reach, "x")
    if "delay" in bench.parts:
        for call in (_RUN, _PROGRESS):
            for name in bench.workloads:
                measure = f"{call}{_DELAYED}, rate against loopback: {name}"
                judge(measure, against(name, call, call + _DELAYED, 100), "at least", 90, "%")
        bench.report.note(
            f"A timed `prepared.run` lasts about {1.5 * bench.seconds:g} s on loopback, and takes as many "
            "steps with the delay. A longer run loses less to it."
        )
    if "tfjs" in bench.parts:
        for name, reach in bench.reaches(_AGAINST_TENSORFLOW).items():
            measure = f"`prepared.run`, rate against TensorFlow.js: {name}"
            judge(measure, against(name, _TENSORFLOW, _RUN), "at least", reach, "x")
    if "plain" in bench.parts:
        for name, reach in bench.reaches(_PLAIN_LOOP).items():
            measure = f"plain loop printing every 100 steps, time against native: {name}"
            judge(measure, against(name, _PLAIN, _NATIVE), "at most", reach, "x")
