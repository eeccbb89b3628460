"""Which of the build's bytecode a server sends."""

import io
import zipfile

from torchyard import assets
from torchyard.assets.bytecode import STANDARD_LIBRARY, bytecode_for

LIBRARY = assets.RUNTIME / STANDARD_LIBRARY
SOURCE = (assets.CLIENT / "torch/__init__.py").read_bytes()


def test_bytecode_goes_only_with_the_very_source_that_it_was_made_from():
    python = {"torch/__init__.py": SOURCE, "torch/edited.py": SOURCE + b"\n", "torch/notes.txt": SOURCE}
    files = bytecode_for(LIBRARY.read_bytes(), python)
    assert [name for name in files if name.startswith("torchyard/")] == [
        "torchyard/torch/__pycache__/__init__.cpython-314.pyc"
    ]
    assert "python314.zip/asyncio/__pycache__/tasks.cpython-314.pyc" in files


def test_a_build_without_bytecode_sends_none(monkeypatch, tmp_path):
    monkeypatch.setattr(assets, "BYTECODE", tmp_path / "missing")
    with zipfile.ZipFile(library := io.BytesIO(), "w") as archive:
        archive.writestr("os.py", "")
    assert bytecode_for(library.getvalue(), {"torch/__init__.py": SOURCE}) == {}
