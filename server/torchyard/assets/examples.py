"""The examples: a folder each, with a `main.py` whose docstring gives its title and description.

Beside the folders, `order.txt` names them in the gallery's order, and `thumbnails/` has a picture of each.
"""

import ast
from dataclasses import dataclass
from pathlib import Path

from torchyard.sources import read_tree

ENTRY = "main.py"


@dataclass(frozen=True)
class Example:
    name: str
    title: str
    description: str
    files: dict[str, bytes]
    thumbnail: bytes | None


def load_examples(folder: Path) -> dict[str, Example]:
    """In the gallery's order. Those that `order.txt` leaves out come last, by name."""
    found = sorted(entry.parent.name for entry in folder.glob(f"*/{ENTRY}"))
    listed = (_read(folder / "order.txt") or b"").decode().split()
    return {name: _load(folder, name) for name in dict.fromkeys([*listed, *found]) if name in found}


def thumbnail_path(folder: Path, name: str) -> Path:
    return folder / "thumbnails" / f"{name}.webp"


def _load(folder: Path, name: str) -> Example:
    files = read_tree(folder / name)
    title, _, rest = (ast.get_docstring(ast.parse(files[ENTRY])) or name).partition("\n")
    description = " ".join(rest.strip().partition("\n\n")[0].split())
    return Example(name, title, description, files, _read(thumbnail_path(folder, name)))


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
