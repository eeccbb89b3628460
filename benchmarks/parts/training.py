"""Training speed beside native PyTorch: prepared steps, and plain loops."""

import os
from collections.abc import Sequence
from functools import partial

from benchmarks.checks import BenchmarkError, check_against_native, check_training
from benchmarks.command import OTHER_WORKLOADS, WORKLOADS, say
from benchmarks.report import cells_by_peer, ratios
from benchmarks.rig.bench import Bench
from benchmarks.rig.peers import Figures, in_terminal
from benchmarks.rig.processes import CACHE, wait_until_quiet
from benchmarks.rounds import describe_tier, interleave, step_milliseconds, steps_for

# Each of the other workloads has the reach of the one that is like it.
_PREPARED_REACH = dict(zip(WORKLOADS + OTHER_WORKLOADS, [5, 1.6, 1.2, 1.35] * 2, strict=True))
_PLAIN_REACH = dict(zip(WORKLOADS + OTHER_WORKLOADS, [0.8, 0.9, 0.9, 0.9] * 2, strict=True))

_EAGER, _PLAIN, _PREPARED, _FLAT = "native eager", "plain loop", "prepared", "prepared, compiler off"
_NATIVE_WAYS = {_EAGER: "eager", "native, `fused=True`": "fused"}
_COMPILED_WAYS = {
    "`torch.compile` of the model, fused optimizer": "compiled model",
    "`torch.compile` of the whole step": "compiled step",
}


def measure_prepared(bench: Bench) -> None:
    _prepared(bench, bench.workloads, headline=True)
    bench.report.note(
        "Every peer takes the same steps from the same weights, after it has compiled. The first 20 losses must be "
        "within 0.1% of native eager's, and the last within 10%. The faster way of `torch.compile` is the peer."
    )


def measure_plain(bench: Bench) -> None:
    _plain(bench, bench.workloads, headline=True)
    bench.report.note(
        "The loop prints its loss every 100 steps. Every loss that is read must equal native's."
    )


def measure_other_shapes(bench: Bench) -> None:
    for measure in (_prepared, _plain):
        measure(bench, bench.chosen or OTHER_WORKLOADS, headline=False)
    bench.report.note(
        "The method and the targets are those of the first four workloads. RMSprop has no fused form, and gets "
        "`foreach=True`. `torch.compile` draws eager's random numbers for dropout."
    )


def _prepared(bench: Bench, workloads: Sequence[str], headline: bool) -> None:
    _check_threads(bench)
    results = {name: _prepared_rounds(bench, name) for name in workloads}
    times = {
        name: {peer: step_milliseconds(rounds) for peer, rounds in by_peer.items()}
        for name, by_peer in results.items()
    }
    judge = partial(bench.report.judge_each, comparison="at least", unit="x", headline=headline)
    against_eager = {name: ratios(ms[_EAGER], ms[_PREPARED]) for name, ms in times.items()}
    judge("prepared, rate against native eager", against_eager, reach=_PREPARED_REACH)
    against_compiled = {
        name: ratios(min((ms[way] for way in _COMPILED_WAYS), key=sum), ms[_PREPARED])
        for name, ms in times.items()
    }
    judge("prepared, rate against native `torch.compile`", against_compiled, reach=1)
    tiers = {name: describe_tier(by_peer[_PREPARED]) for name, by_peer in results.items()}
    bench.report.table("milliseconds a step", cells_by_peer(times) | {"the prepared step's tier": tiers})


def _prepared_rounds(bench: Bench, workload: str) -> dict[str, list[Figures]]:
    # A process of its own, or Dynamo would try the other workloads' guards at every step.
    with in_terminal(env=os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor")}) as compiling:
        peers = {
            title: partial(peer.ask, "native.timed", workload=workload, way=way)
            for peer, ways in ((bench.native, _NATIVE_WAYS), (compiling, _COMPILED_WAYS))
            for title, way in ways.items()
        }
        for title, tab in ((_FLAT, bench.flat_yard), (_PREPARED, bench.yard)):
            peers[title] = partial(tab.ask, "prepared.timed", workload=workload)
        for title, peer in peers.items():
            say(f"warming up {workload}: {title}")
            peer(steps=1)
        wait_until_quiet()
        say(f"timing {workload}")
        steps = max(steps_for(bench.seconds, peers[_EAGER]), steps_for(bench.seconds / 4, peers[_PREPARED]))
        results = interleave(bench.rounds, {name: partial(peer, steps=steps) for name, peer in peers.items()})
    for title, rounds in results.items():
        for figures in rounds:
            check_training(f"{workload}, {title}", figures, results[_EAGER][0])
    return results


def _plain(bench: Bench, workloads: Sequence[str], headline: bool) -> None:
    _check_threads(bench)
    times = {name: _plain_times(bench, name) for name in workloads}
    rates = {name: ratios(ms[_EAGER], ms[_PLAIN]) for name, ms in times.items()}
    bench.report.judge_each(
        "plain loop, rate against native eager", rates, "at least", _PLAIN_REACH, "x", headline
    )
    bench.report.table("milliseconds a step", cells_by_peer(times))


def _plain_times(bench: Bench, workload: str) -> dict[str, list[float]]:
    say(f"a plain loop of {workload}")
    turns = {
        title: partial(peer.ask, "training.plain", workload=workload, seconds=bench.seconds)
        for title, peer in ((_EAGER, bench.native), (_PLAIN, bench.yard))
    }
    results = interleave(bench.rounds, turns)
    expected = max((figures["losses"] for figures in results[_EAGER]), key=len)
    for figures in results[_PLAIN]:
        check_against_native(f"{workload}, {_PLAIN}", figures["losses"], expected)
    busy = step_milliseconds(results[_PLAIN], "busy")
    times = {title: step_milliseconds(rounds) for title, rounds in results.items()}
    return times | {"of which Python in the browser": busy}


def _check_threads(bench: Bench) -> None:
    native, ours = bench.native.ask("meter.describe"), bench.yard.ask("meter.describe")
    if native["yard"] or native["threads"] != ours["threads"]:
        raise BenchmarkError(f"The peers are not comparable: native has {native}, and Torchyard {ours}.")
