"""`python -m benchmarks`: measures the chosen parts, and prints the table."""

import argparse
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

from benchmarks.checks import BenchmarkError
from benchmarks.command import add_common_options, names_among, run_command, say
from benchmarks.machine import describe_machine
from benchmarks.parts import data, frames, language, notebook, scaling, starting, training, trips
from benchmarks.report import around_generated_part
from benchmarks.rig.bench import Bench, Part
from benchmarks.rig.processes import ROOT, wait_until_quiet
from benchmarks.rounds import describe_rounds

PAGE = ROOT / "docs/reference/performance.md"
PARTS: dict[str, Part] = {
    **dict.fromkeys(training.PARTS, training.measure),
    "item": trips.measure_item,
    "transformer": trips.measure_transformer,
    "reads": trips.measure_reads,
    "data": data.measure,
    "click": starting.measure_click,
    "visits": starting.measure_visits,
    "frames": frames.measure,
    "notebook": notebook.measure,
    "scaling": scaling.measure,
    "language": language.measure,
}
_OWN_SECTIONS = ("language", "notebook")
"""These have a place of their own in the page."""


def _interpreter(name: str) -> str:
    if path := shutil.which(name):
        return os.path.abspath(path)
    raise argparse.ArgumentTypeError(f"there is no program {name}")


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
        type=_interpreter,
        metavar="PYTHON",
        help="an interpreter that has the real torchvision (default: this one)",
    )
    parser.add_argument(
        "--write", action="store_true", help="put the result into docs/reference/performance.md"
    )
    return parser.parse_args()


def _describe_peers(bench: Bench) -> str:
    native, ours = bench.native.ask("meter.describe"), bench.yard.ask("meter.describe")
    if native["yard"] or native["threads"] != ours["threads"]:
        raise BenchmarkError(f"The peers are not comparable: native has {native}, and Torchyard {ours}.")
    browser = bench.browser.send("Browser.getVersion")["product"].replace("/", " ")
    return f"PyTorch {native['version']} on the CPU with {native['threads']} threads; {browser}, headless."


def _measure(options: argparse.Namespace, section: str, parts: list[str]) -> str:
    machine = describe_machine()
    with ExitStack() as stack:
        bench = Bench(
            parts,
            options.workloads,
            options.rounds,
            options.seconds,
            options.fashion_mnist,
            options.torchvision_python,
            stack,
        )
        bench.report.note(machine)
        if section:
            bench.report.note(describe_rounds(bench.rounds))
        else:
            bench.report.note(_describe_peers(bench))
            bench.report.note(
                f"{describe_rounds(bench.rounds)} A timed loop lasts {bench.seconds:g} s or more."
            )
        for part in dict.fromkeys(PARTS[name] for name in bench.parts):
            say(f"measuring {', '.join(name for name in bench.parts if PARTS[name] is part)}")
            wait_until_quiet()
            part(bench)
        say("done")
        if {*parts, *_OWN_SECTIONS} == set(PARTS):
            reach = "within 1.15x of a hand-captured CUDA graph; tiny and mlp 3x native eager"
            bench.report.row("on a GPU: `prepared.run`", reach, "see `python -m benchmarks.gpu`", None)
        return bench.report.markdown()


def main() -> None:
    options = _parse()
    os.environ["PYTHONPATH"] = str(ROOT / "server")
    sections: dict[str, list[str]] = {}
    for name in options.only:
        sections.setdefault(name if name in _OWN_SECTIONS else "", []).append(name)
    for section in sections if options.write else ():
        around_generated_part(PAGE, section)  # a page without markers is refused before minutes are spent
    for section, parts in sections.items():
        markdown = _measure(options, section, parts)
        print(markdown)
        if options.write:
            before, after = around_generated_part(PAGE, section)
            PAGE.write_text(f"{before}\n\n{markdown}\n\n{after}")


if __name__ == "__main__":
    run_command(main)
