"""Runs shell lines through Torchyard's shell or through bash, each in a fresh copy of a folder."""

import json
import shutil

from support.scripts import yard

_SCRIPT = """
import io, json, os
from torchyard_client import shell
from torchyard_client.shell.bounds import bounds
from pathlib import Path

results = []
for folder, line in json.load(open("lines.json")):
    os.chdir(folder)
    bounds.set_project(Path(folder))
    out, err = io.StringIO(), io.StringIO()
    results.append((shell.run(line, out, err), out.getvalue(), err.getvalue()))
    assert os.getcwd() == folder
print(json.dumps(results))
"""


def copies(source, parent, count):
    return [shutil.copytree(source, parent / str(index), symlinks=True) for index in range(count)]


def run_lines(scratch, folders, lines, prelude=""):
    """For each line, its status, output and errors. Its folder is its project."""
    (scratch / "lines.json").write_text(json.dumps([*zip(map(str, folders), lines, strict=True)]))
    return [tuple(each) for each in json.loads(yard(prelude + _SCRIPT, scratch).lines[-1])]


def contents(folder):
    return {
        str(path.relative_to(folder)): (
            path.readlink() if path.is_symlink() else path.read_bytes() if path.is_file() else None
        )
        for path in folder.rglob("*")
    }
