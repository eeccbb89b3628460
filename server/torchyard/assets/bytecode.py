"""Pairs the bytecode that web/scripts/bytecode.py made at the build with the sources that this server has."""

import hashlib
from pathlib import PurePosixPath

from torchyard import assets


def bytecode_for(library: dict[str, bytes], python: dict[str, bytes]) -> dict[str, bytes]:
    """By its path below the browser's `/lib`, where web/src/worker/boot.ts lays these sources out."""
    sources = {f"python314.zip/{name}": content for name, content in library.items()}
    sources |= {f"torchyard/{name}": content for name, content in python.items()}
    made = {path.name.partition(".")[0]: path for path in assets.BYTECODE.glob("*.pyc")}
    files = {}
    for name, source in sources.items():
        if name.endswith(".py") and (file := made.get(hashlib.sha256(source).hexdigest())):
            path = PurePosixPath(name)
            files[f"{path.parent}/__pycache__/{path.stem}{''.join(file.suffixes)}"] = file.read_bytes()
    return files
