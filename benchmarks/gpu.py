"""`python -m benchmarks.gpu`: a prepared step beside a hand-captured CUDA graph and native eager PyTorch.

It needs a checkout, PyTorch and msgpack, and no browser.
"""

import argparse
import json
import os
import sys
from functools import partial

from benchmarks.checks import FIRST_LOSSES_TOLERANCE, BenchmarkError, check_training
from benchmarks.command import WORKLOADS, add_common_options, run_command, say
from benchmarks.machine import describe_machine
from benchmarks.page import write_part
from benchmarks.report import Report, cells_by_peer, ratios
from benchmarks.rig.peers import Figures, TerminalPeer, in_terminal
from benchmarks.rig.processes import CACHE, ROOT
from benchmarks.rounds import describe_rounds, describe_tier, interleave, step_milliseconds, steps_for
from torchyard.pool.environment import tuning

_NATIVE, _PREPARED, _GRAPH = "native eager", "prepared", "hand-captured CUDA graph"
_REACH = 1.1


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu has no graph")
    add_common_options(parser)
    parser.add_argument(
        "--tolerance",
        type=float,
        default=FIRST_LOSSES_TOLERANCE,
        help="relative, for the first losses; some CUDA kernels differ from run to run (default: %(default)s)",
    )
    return parser.parse_args()


def _measure(
    options: argparse.Namespace, workload: str, native: TerminalPeer, ours: TerminalPeer
) -> dict[str, list[Figures]]:
    say(f"training {workload}")
    task = {"workload": workload, "device": options.device}
    peers = {
        _NATIVE: partial(native.ask, "native.timed", way="eager", **task),
        _PREPARED: partial(ours.ask, "prepared.timed", **task),
    }
    if options.device == "cuda":
        peers[_GRAPH] = partial(native.ask, "native.timed", way="captured", **task)
    steps = steps_for(options.seconds / 4, peers[_PREPARED])
    results = interleave(options.rounds, {name: partial(peer, steps=steps) for name, peer in peers.items()})
    say(f"its stats: {json.dumps(results[_PREPARED][-1]['stats'])}")
    for peer, rounds in results.items():
        for figures in rounds:
            check_training(f"{workload}, {peer}", figures, results[_NATIVE][0], options.tolerance)
    return results


def _report(results: dict[str, dict[str, list[Figures]]], device: str) -> Report:
    report = Report()
    times = {
        name: {peer: step_milliseconds(rounds) for peer, rounds in by_peer.items()}
        for name, by_peer in results.items()
    }
    measure = "on a GPU, prepared, time against a hand-captured CUDA graph"
    if device == "cuda":
        against = {name: ratios(ms[_PREPARED], ms[_GRAPH]) for name, ms in times.items()}
        report.judge_each(measure, against, "at most", _REACH, "x", headline=True)
    else:
        report.row(measure, f"at most {_REACH}x", "needs a GPU", None, headline=True)
    tiers = {name: describe_tier(by_peer[_PREPARED]) for name, by_peer in results.items()}
    report.table("milliseconds a step", cells_by_peer(times) | {"the prepared step's tier": tiers})
    return report


def main() -> None:
    options, machine = _parse(), describe_machine()
    piped = (sys.executable, "-m", "benchmarks.rig.piped", options.device)
    os.environ.setdefault("TORCHYARD_CACHE_DIR", str(CACHE / "torchyard"))
    environment = os.environ | tuning() | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "server")])}
    with in_terminal() as native:
        device = native.ask("meter.gpu")["name"] if options.device == "cuda" else "the CPU"
        if not device:
            raise BenchmarkError("PyTorch finds no CUDA device here. Try --device cpu.")
        with in_terminal(piped, env=environment) as ours:
            results = {name: _measure(options, name, native, ours) for name in options.workloads or WORKLOADS}
    report = _report(results, options.device)
    report.note(f"`python -m benchmarks.gpu` on {device}, with {machine} {describe_rounds(options.rounds)}")
    print(report.markdown())
    if options.write:
        write_part("gpu", "On a GPU", report)


if __name__ == "__main__":
    run_command(main)
