"""A PyTorch that Torchyard is not tested with is named at start."""

import os
import subprocess

import pytest

from support.server import ROOT, TORCHYARD, checkout_environment


@pytest.mark.parametrize("command", [("serve", "--port", "0", "--no-open"), ("run", "main.py")])
@pytest.mark.parametrize(("version", "warns"), [("2.9.1", True), ("2.14.1+cpu", False), ("2.15.0a0", True)])
def test_an_untested_pytorch_is_named_before_anything_can_fail(tmp_path, command, version, warns):
    (tmp_path / "main.py").touch()
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").write_text("raise ImportError('not a real PyTorch')")
    (tmp_path / "torch/version.py").write_text(f"__version__ = '{version}'")
    environment = checkout_environment(PYTHONPATH=os.pathsep.join([str(ROOT / "server"), str(tmp_path)]))
    done = subprocess.run(
        [*TORCHYARD, *command], env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    warning = f"Warning: Torchyard is tested with PyTorch 2.11 to 2.14, and this is {version}."
    assert (done.stderr.splitlines()[0] == warning) == warns
