"""TensorFlow.js as a peer, on whichever of its back ends trains a workload fastest in this browser."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial

from benchmarks.checks import BenchmarkError
from benchmarks.command import say
from benchmarks.report import number
from benchmarks.rig.bench import Bench
from benchmarks.rig.chromium import Page
from benchmarks.rig.peers import Figures
from benchmarks.rig.processes import ROOT, wait_until_quiet

_FOLDER = ROOT / "benchmarks"
_BACK_ENDS = ("wasm-threads", "wasm", "cpu", "webgl")
_TRIAL_SECONDS = 0.5


@cache
def _install() -> None:
    stamp, lock = _FOLDER / "node_modules/.stamp", (_FOLDER / "package-lock.json").read_text()
    if stamp.is_file() and stamp.read_text() == lock:
        return
    command = ["npm", "ci", "--prefer-offline", "--no-audit", "--no-fund"]
    if subprocess.run(command, cwd=_FOLDER, stdout=sys.stderr, check=False).returncode != 0:
        raise BenchmarkError("npm could not install TensorFlow.js. Leave tfjs out with --only.")
    stamp.write_text(lock)


def fastest_tensorflow(bench: Bench, workload: str) -> Callable[[], Figures]:
    """Tries every back end, notes how each did, and gives a turn on the fastest."""
    _install()
    start = bench.native.ask("training.starting_point", workload=workload)
    best: tuple[float, str, Page] | None = None
    failures = []
    kept = bench.stack.enter_context(ExitStack())
    for back_end in _BACK_ENDS:
        say(f"trying TensorFlow.js on {back_end}")
        with ExitStack() as window:
            page = window.enter_context(bench.browser.page(f"{bench.pages}/tensorflow.html"))
            trial = page.call("tryBackEnd", back_end, workload, start, _TRIAL_SECONDS)
            if "error" in trial:
                failures.append(f"{back_end} cannot ({trial['error']})")
                continue
            milliseconds = 1000 * trial["seconds"] / trial["steps"]
            say(f"{trial['name']}: {number(milliseconds)} ms a step")
            if best is None or milliseconds < best[0]:
                best = (milliseconds, trial["name"], page)
                kept.close()
                kept.enter_context(window.pop_all())
    if best is None:
        raise BenchmarkError(f"No back end of TensorFlow.js can train {workload}: {'; '.join(failures)}.")
    _, name, page = best
    version = page.call("version")
    bench.report.note(f"TensorFlow.js {version} trains {workload} fastest on {name}.")
    wait_until_quiet()
    return partial(page.call, "train", bench.seconds)
