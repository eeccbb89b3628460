"""Importing libraries on a later Run, beside a fresh native process that runs the same lines."""

import os
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.checks import BenchmarkError
from benchmarks.command import say
from benchmarks.report import ratios, spread
from benchmarks.rig.bench import Bench
from benchmarks.rig.processes import started, wait_until_quiet
from benchmarks.rig.tab import QUIET_PATH, Tab, open_tab
from benchmarks.rounds import interleave
from torchyard.pool.environment import tuning

_TRANSFORMERS = "transformers and a model class"
_LINES = {
    _TRANSFORMERS: "import transformers\nfrom transformers import GPT2LMHeadModel as found",
    "Lightning": "from lightning import Trainer as found",
    "NumPy": "from numpy import ndarray as found",
}
# Both sides do without the optional packages that only one of them might have.
_PROGRAM = """import importlib.metadata, sys
hidden = ["PIL", "kernels", "matplotlib", "pandas", "scipy", "sklearn", "torchvision"]
sys.modules.update(dict.fromkeys(hidden))
find = importlib.metadata.Distribution.from_name
importlib.metadata.Distribution.from_name = lambda name: find("absent" if name in hidden else name)
import torch
{lines}
print("imported", found.__name__, torch.arange(4).sum().item(), flush=True)
"""
# Pyodide's compiled `regex` would need its CDN.
_REGEX = {
    "regex.py": "from re import *\n",
    "regex-2026.3.32.dist-info/METADATA": "Metadata-Version: 2.1\nName: regex\nVersion: 2026.3.32\n",
}
_IMPORTED = r"imported \w+ 6"
_BEFORE_COMPILING_SECONDS = 2
_REACH = 1.5


def measure(bench: Bench) -> None:
    rows = {}
    with open_tab(bench.browser, bench.server.link(QUIET_PATH)) as tab:
        for name, lines in _LINES.items():
            say(f"importing {name}")
            files = {"main.py": _PROGRAM.format(lines=lines)} | (_REGEX if name == _TRANSFORMERS else {})
            tab.page.call("driver.open", files)
            turns = {"native": partial(_natively, files), "a later Run": partial(_in_page, tab)}
            for turn in turns.values():  # fills the page's store, and the disk's cache
                turn()
            time.sleep(_BEFORE_COMPILING_SECONDS)
            seconds = interleave(bench.rounds, turns)
            against = ratios(seconds["a later Run"], seconds["native"])
            rows[name] = {peer: spread(each) for peer, each in seconds.items()} | {
                "ratio": spread(against, "x")
            }
            if name == _TRANSFORMERS:
                title = "`import transformers` and a model class on a later Run, against native"
                bench.report.judge(title, against, "at most", _REACH, "x", headline=True)
    bench.report.table("seconds to import `torch` and", rows)
    bench.report.note(
        "A later Run is timed from the press of Run to its printed line, once the page has kept the packages and "
        "their bytecode. Native is timed from the start of a fresh process, so its time includes `import torch`, "
        "which the page has done before Run is pressed."
    )
    bench.report.note(
        "Both sides import without Pillow, torchvision and the like. transformers has `re` for `regex`."
    )


def _in_page(tab: Tab) -> float:
    wait_until_quiet()
    return float(tab.page.call("driver.runUntil", _IMPORTED)) / 1000


def _natively(files: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory(prefix="torchyard-project-") as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        wait_until_quiet()
        began = time.perf_counter()
        options = {"cwd": folder, "stdout": subprocess.PIPE, "env": os.environ | tuning()}
        with started([sys.executable, "main.py"], **options) as process:
            if not any(re.match(_IMPORTED, line) for line in process.stdout or ()):
                raise BenchmarkError("The native imports failed. Their error is above.")
            return time.perf_counter() - began
