"""Runs the examples on a real engine, in a copy of their folder."""

import inspect
import shutil
import textwrap

from support.scripts import ROOT, yard

EXAMPLES = ROOT / "playground_examples"
_MAX_FRAMES = 20_000


def run_example(name, folder, *args, source=None):
    shutil.copytree(EXAMPLES / name, folder, dirs_exist_ok=True)
    (folder / "main.py").replace(folder / "example.py")
    # Other tests share the cores, and more threads would only wait for each other.
    start = f"import sys; torch.set_num_threads(1); sys.argv[1:] = {list(args)!r}\n"
    start += "sys.modules['numpy'] = None  # an example must do without\n"
    return yard(start + (source or "from example import *"), folder, frames=_MAX_FRAMES).lines


def plays(name):
    """Makes a test of a generator function `(example, user)`, whose source is run in the client."""

    def make_test(scenario):
        def test(tmp_path):
            source = textwrap.dedent(inspect.getsource(scenario)).partition("\n")[2]
            source += f"\nfrom examples.player import play\nglobals().update(play({scenario.__name__}))"
            assert "played to the end" in run_example(name, tmp_path, source=source)

        return test

    return make_test
