"""`python -m benchmarks`: measures the chosen parts, and prints the table."""

import argparse
import os
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.checks import BenchmarkError
from benchmarks.machine import describe_machine
from benchmarks.options import add_common_options, names_among
from benchmarks.parts import training, trips
from benchmarks.report import around_generated_part
from benchmarks.rig.bench import Bench, Part
from benchmarks.rig.processes import ROOT

PAGE = ROOT / "docs/performance.md"
PARTS: dict[str, Part] = {
    **dict.fromkeys(training.PARTS, training.measure),
    "item": trips.measure_item,
    "transformer": trips.measure_transformer,
    "reads": trips.measure_reads,
}


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark", description="Measure Torchyard beside native PyTorch and TensorFlow.js."
    )
    parser.add_argument(
        "--only", type=names_among(PARTS), default=list(PARTS), help=f"some of {','.join(PARTS)}"
    )
    add_common_options(parser)
    parser.add_argument(
        "--fashion-mnist",
        type=Path,
        default="/usr/share/datasets/fashion-mnist",
        metavar="FOLDER",
        help="its four .gz files (default: %(default)s)",
    )
    parser.add_argument(
        "--torchvision-python",
        default=sys.executable,
        metavar="PYTHON",
        help="an interpreter that has the real torchvision (default: this one)",
    )
    parser.add_argument("--write", action="store_true", help="put the result into docs/performance.md")
    return parser.parse_args()


def _describe_peers(bench: Bench) -> str:
    native, ours = bench.native.ask("meter.describe"), bench.yard.ask("meter.describe")
    if native["yard"] or native["threads"] != ours["threads"]:
        raise BenchmarkError(f"The peers are not comparable: native has {native}, and Torchyard {ours}.")
    browser = bench.browser.send("Browser.getVersion")["product"].replace("/", " ")
    return f"PyTorch {native['version']} on the CPU with {native['threads']} threads; {browser}, headless."


def _measure(options: argparse.Namespace) -> str:
    machine = describe_machine()
    with ExitStack() as stack:
        bench = Bench(
            options.only,
            options.workloads,
            options.rounds,
            options.seconds,
            options.fashion_mnist,
            options.torchvision_python,
            stack,
        )
        bench.report.note(machine)
        bench.report.note(_describe_peers(bench))
        bench.report.note(
            f"`{' '.join(['scripts/benchmark', *_choices(options)])}`: medians of {bench.rounds} interleaved "
            "rounds, with the lowest and the highest in brackets. Ratios are taken within each round."
        )
        for part in dict.fromkeys(PARTS[name] for name in bench.parts):
            began = time.monotonic()
            print(*(name for name in bench.parts if PARTS[name] is part), end="", file=sys.stderr, flush=True)
            part(bench)
            print(f": {time.monotonic() - began:.0f} s", file=sys.stderr)
        return bench.report.markdown()


def _choices(options: argparse.Namespace) -> list[str]:
    """The options that repeat this run, without this machine's paths."""
    only = [] if options.only == list(PARTS) else ["--only", ",".join(options.only)]
    return [*only, "--rounds", str(options.rounds), "--seconds", f"{options.seconds:g}"]


def main() -> None:
    options = _parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the browser and the server end too
    os.environ["PYTHONPATH"] = str(ROOT / "server")
    if options.write:
        around_generated_part(PAGE)  # a page without markers is refused before minutes are spent
    markdown = _measure(options)
    print(markdown)
    if options.write:
        before, after = around_generated_part(PAGE)
        PAGE.write_text(f"{before}\n\n{markdown}\n\n{after}")


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"\nbenchmark: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
