"""`python -m benchmarks`: measures the chosen parts, and prints their tables."""

import argparse
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

from benchmarks.command import add_common_options, names_among, run_command, say
from benchmarks.machine import describe_machine
from benchmarks.page import write_part
from benchmarks.parts import (
    data,
    delay,
    frames,
    history,
    imports,
    lab,
    language,
    notebook,
    scaling,
    starting,
    tensorflow,
    tiers,
    training,
    trips,
    watching,
)
from benchmarks.report import Report
from benchmarks.rig.bench import Bench, Part
from benchmarks.rig.processes import CACHE, ROOT
from benchmarks.rounds import describe_rounds

PARTS = {
    "prepared": Part("Prepared steps", training.measure_prepared),
    "tiers": Part("Reaching the compiled tier", tiers.measure),
    "plain": Part("Plain loops", training.measure_plain),
    "shapes": Part("Other shapes and optimizers", training.measure_other_shapes),
    "visits": Part("First and second visit", starting.measure_visits),
    "click": Part("From Run to a loss", starting.measure_click),
    "imports": Part("Importing a library", imports.measure),
    "lab": Part("The classifier lab", lab.measure),
    "history": Part("Rewinding", history.measure),
    "frames": Part("Drawing while training", frames.measure),
    "watching": Part("Watching for NaN and silent mistakes", watching.measure),
    "trips": Part("Round trips", trips.measure),
    "delay": Part("A distant server", delay.measure),
    "data": Part("Loading data", data.measure),
    "tfjs": Part("Beside TensorFlow.js", tensorflow.measure),
    "scaling": Part("Ten times the work", scaling.measure),
    "language": Part("A language model", language.measure),
    "notebook": Part("A long notebook", notebook.measure),
}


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
    return parser.parse_args()


def _describe_browser(bench: Bench) -> str:
    if "browser" not in vars(bench):
        return ""
    return f" {bench.browser.send('Browser.getVersion')['product'].replace('/', ' ')}, headless."


def _measure(options: argparse.Namespace, name: str) -> Report:
    """Each part starts its own peers, so that none meets what another has left behind."""
    say(f"measuring {name}")
    machine = describe_machine()
    with ExitStack() as stack:
        bench = Bench(
            options.workloads,
            options.rounds,
            options.seconds,
            options.fashion_mnist,
            options.torchvision_python,
            stack,
        )
        PARTS[name].measure(bench)
        bench.report.note(
            f"`--only {name}` on {machine}{_describe_browser(bench)} {describe_rounds(bench.rounds)}"
        )
        return bench.report


def main() -> None:
    options = _parse()
    os.environ["PYTHONPATH"] = str(ROOT / "server")
    os.environ.setdefault("TORCHYARD_CACHE_DIR", str(CACHE / "torchyard"))
    for name in options.only:
        report = _measure(options, name)
        print(f"## {PARTS[name].title}\n\n{report.markdown()}\n", flush=True)
        if options.write:
            write_part(name, PARTS[name].title, report)


if __name__ == "__main__":
    run_command(main)
