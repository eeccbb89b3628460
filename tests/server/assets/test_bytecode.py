"""Which of the build's bytecode a server sends."""

import zipfile

from torchyard import assets
from torchyard.assets.bytecode import bytecode_for

SOURCE = (assets.CLIENT / "torch/__init__.py").read_bytes()


def test_bytecode_goes_only_with_the_very_source_that_it_was_made_from():
    with zipfile.ZipFile(assets.RUNTIME / "pyodide/python_stdlib.zip") as archive:
        library = {"asyncio/tasks.py": archive.read("asyncio/tasks.py")}
    python = {"torch/__init__.py": SOURCE, "torch/edited.py": SOURCE + b"\n", "torch/notes.txt": SOURCE}
    assert list(bytecode_for(library, python)) == [
        "python314.zip/asyncio/__pycache__/tasks.cpython-314.pyc",
        "torchyard/torch/__pycache__/__init__.cpython-314.pyc",
    ]


def test_a_build_without_bytecode_sends_none(monkeypatch, tmp_path):
    monkeypatch.setattr(assets, "BYTECODE", tmp_path / "missing")
    assert bytecode_for({}, {"torch/__init__.py": SOURCE}) == {}
