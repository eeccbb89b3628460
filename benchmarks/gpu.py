"""`python -m benchmarks.gpu`: `prepared.run` beside a hand-captured CUDA graph and native eager PyTorch.

It needs a checkout, PyTorch and msgpack, and no browser.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable
from functools import partial

from benchmarks.checks import PREPARED_TOLERANCE, BenchmarkError, check_against_native
from benchmarks.command import add_common_options, run_command
from benchmarks.machine import describe_machine
from benchmarks.report import Report, ratios, spread
from benchmarks.rig.peers import Figures, TerminalPeer, in_terminal
from benchmarks.rig.processes import ROOT
from benchmarks.rounds import describe_rounds, interleave, prepared_steps_for, step_milliseconds

_NATIVE, _PREPARED, _GRAPH = "native eager", "`prepared.run`", "CUDA graph"


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu has no graph")
    add_common_options(parser)
    parser.add_argument(
        "--tolerance",
        type=float,
        default=PREPARED_TOLERANCE,
        help="for losses; some CUDA kernels differ from run to run (default: %(default)s)",
    )
    return parser.parse_args()


def _measure(
    report: Report, options: argparse.Namespace, workload: str, native: TerminalPeer, ours: TerminalPeer
) -> dict[str, list[float]]:
    task = {"workload": workload, "device": options.device}
    steps = prepared_steps_for(options.seconds, partial(ours.ask, "training.prepared", **task))
    turns: dict[str, Callable[[], Figures]] = {
        _NATIVE: partial(native.ask, "training.plain", seconds=options.seconds, **task),
        _PREPARED: partial(ours.ask, "training.prepared", steps=steps, **task),
    }
    if options.device == "cuda":
        turns[_GRAPH] = partial(native.ask, "graphs.captured", workload=workload, steps=steps)
    results = interleave(options.rounds, turns)
    expected = results[_NATIVE][0]["losses"]
    for peer in turns.keys() - {_NATIVE}:
        for figures in results[peer]:
            check_against_native(f"{workload}, {peer}", figures["losses"], expected, options.tolerance)
    report.note(f"`prepared.stats` for {workload}: `{json.dumps(results[_PREPARED][-1]['stats'])}`")
    return {peer: step_milliseconds(rounds) for peer, rounds in results.items()}


def _judge(report: Report, workload: str, times: dict[str, list[float]]) -> None:
    against_native = ratios(times[_NATIVE], times[_PREPARED])
    measure = f"`prepared.run`, rate against native eager: {workload}"
    if _GRAPH not in times:
        report.row(f"{measure}, on a GPU", "needs a GPU", f"{spread(against_native, 'x')} on the CPU", None)
        return
    if workload in ("tiny", "mlp"):
        report.judge(measure, against_native, "at least", 3, "x")
    measure = f"`prepared.run`, time against a hand-captured CUDA graph: {workload}"
    report.judge(measure, ratios(times[_PREPARED], times[_GRAPH]), "at most", 1.15, "x")


def main() -> None:
    options, report = _parse(), Report()
    report.note(describe_machine())
    piped = (sys.executable, "-m", "benchmarks.rig.piped", options.device)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "server")])}
    with in_terminal() as native:
        facts = native.ask("meter.describe")
        if options.device == "cuda" and not (gpu := native.ask("meter.gpu")["name"]):
            raise BenchmarkError("PyTorch finds no CUDA device here. Try --device cpu.")
        device = gpu if options.device == "cuda" else "the CPU"
        report.note(f"PyTorch {facts['version']} on {device}, with {facts['threads']} threads.")
        report.note(describe_rounds(options.rounds))
        with in_terminal(piped, env=environment) as ours:
            times = {name: _measure(report, options, name, native, ours) for name in options.workloads}
    for workload, by_peer in times.items():
        _judge(report, workload, by_peer)
    cells = {name: {peer: spread(ms) for peer, ms in by_peer.items()} for name, by_peer in times.items()}
    report.table("milliseconds a step", cells)
    print(report.markdown())


if __name__ == "__main__":
    run_command(main)
