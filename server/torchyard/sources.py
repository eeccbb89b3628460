"""Reads trees of files, and names them by a hash of their contents."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE / "_data" if (PACKAGE / "_data").is_dir() else PACKAGE.parents[1]
"""Of what we serve. A wheel carries that as data, laid out as in a checkout."""
UNPACKED_WHEELS = ROOT / "web/wheels/unpacked"


def read_tree(folder: Path, prefix: str = "") -> dict[str, bytes]:
    """Every file beneath a folder by its relative path, less bytecode and hidden files."""
    files = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in relative.parts):
            files[prefix + relative.as_posix()] = path.read_bytes()
    return files


def fingerprint(*trees: Mapping[str, bytes], salt: Iterable[str] = ()) -> str:
    digest = hashlib.sha256("\0".join(salt).encode())
    for tree in trees:
        for name, content in sorted(tree.items()):
            digest.update(f"\0{name}\0{len(content)}\0".encode())
            digest.update(content)
    return digest.hexdigest()[:16]
