"""A prepared step beside TensorFlow.js, in the same browser."""

from functools import partial

from benchmarks.checks import BenchmarkError, check_against_native, check_training
from benchmarks.report import cells_by_peer, ratios
from benchmarks.rig.bench import Bench
from benchmarks.rig.tensorflow import fastest_tensorflow
from benchmarks.rounds import interleave, step_milliseconds, steps_for

_REACH = {"tiny": 2.0, "mlp": 5.0, "cnn": 50.0}
_TOLERANCE = 2e-3
_PREPARED, _TENSORFLOW = "prepared", "TensorFlow.js"


def measure(bench: Bench) -> None:
    times = {name: _times(bench, name) for name in bench.workloads if name in _REACH}
    if not times:
        raise BenchmarkError(f"TensorFlow.js has only these workloads: {', '.join(_REACH)}.")
    rates = {name: ratios(ms[_TENSORFLOW], ms[_PREPARED]) for name, ms in times.items()}
    bench.report.judge_each("prepared, rate against TensorFlow.js", rates, "at least", _REACH, "x")
    bench.report.table("milliseconds a step", cells_by_peer(times))


def _times(bench: Bench, workload: str) -> dict[str, list[float]]:
    ours = partial(bench.yard.ask, "prepared.timed", workload=workload)
    steps = steps_for(bench.seconds, ours)
    tensorflow = fastest_tensorflow(bench, workload)
    results = interleave(bench.rounds, {_PREPARED: lambda: ours(steps=steps), _TENSORFLOW: tensorflow})
    expected = bench.native.ask("native.timed", workload=workload, way="eager", steps=steps)
    for prepared, theirs in zip(*results.values(), strict=True):
        check_training(f"{workload}, prepared", prepared, expected)
        check_against_native(f"{workload}, {_TENSORFLOW}", theirs["losses"], expected["losses"], _TOLERANCE)
    return {peer: step_milliseconds(rounds) for peer, rounds in results.items()}
