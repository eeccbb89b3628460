"""The import rules in pyproject.toml fail when they should."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.scripts import ROOT

WRONG = {
    "runs.upward": "torchyard.jobs.runner",
    "jobs.sideways": "torchyard.shares.store",
    "engine.ops.upward": "torchyard.engine.programs.program",
    "http.computing": "torch",
    "engine.replicas.serving": "fastapi",
}


def test_each_wrong_import_is_named_even_inside_a_function(tmp_path):
    package = shutil.copytree(ROOT / "server/torchyard", tmp_path / "torchyard")
    for module, imported in WRONG.items():
        (package / f"{module.replace('.', '/')}.py").write_text(f"def late():\n    import {imported}\n")
    (package / "unlisted.py").touch()
    command = [Path(sys.executable).with_name("lint-imports"), "--config", ROOT / "pyproject.toml"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "COLUMNS": "200"}
    linted = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert linted.returncode == 1
    for module, imported in WRONG.items():
        assert f"torchyard.{module} -> {imported}" in linted.stdout
    assert "torchyard.unlisted" in linted.stdout
