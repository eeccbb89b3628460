"""Runs the examples on a real engine, in a copy of their folder."""

import inspect
import re
import shutil
from textwrap import dedent

import pytest

from support.scripts import ROOT, yard
from support.second_device import SECOND

EXAMPLES = ROOT / "playground_examples"
PRETRAINED = ("transfer_learning", "small_gpt", "lora")
"""These need other people's libraries, and download a model."""
_MAX_FRAMES = 20_000

on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param(SECOND, marks=pytest.mark.long)])

_MISTAKE = re.compile("^Torchyard: (The gradients|The optimizer|No gradient|cross_entropy|The model)", re.M)


def copy_example(name, folder, steps=None):
    """Gives its script, in which `steps` replaces the number of steps."""
    shutil.copytree(EXAMPLES / name, folder, dirs_exist_ok=True)
    script = (folder / "main.py").replace(folder / "example.py")
    if steps:
        script.write_text(re.sub(r"(?m)^steps = \d+", f"steps = {steps}", script.read_text()))
    return script


def run_example(name, folder, *args, source=None, device="cpu", steps=None, frames=_MAX_FRAMES):
    copy_example(name, folder, steps)
    # Other tests share the cores, and more threads would only wait for each other.
    start = f"import sys; torch.set_num_threads(1); sys.argv[1:] = {list(args)!r}\n"
    if name not in PRETRAINED:
        start += "sys.modules['numpy'] = None  # an example must do without\n"
    start += "import warnings; warnings.simplefilter('error', UserWarning)\n"
    run = yard(start + dedent(source or "from example import *"), folder, device, frames)
    assert not _MISTAKE.search(run.err), run.err
    return run.lines


def source_of(scenario):
    """A script that plays a generator function `(example, user)` in the client."""
    source = inspect.getsource(scenario)
    playing = f"from examples.player import play\nglobals().update(play({scenario.__name__}))"
    return f"{source[source.index('def ') :]}\n{playing}"


def plays(name):
    """Makes a test of a scenario."""

    def make_test(scenario):
        @on_each_device
        def test(tmp_path, device):
            assert "played to the end" in run_example(
                name, tmp_path, source=source_of(scenario), device=device
            )

        return test

    return make_test
