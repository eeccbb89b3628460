"""The examples: a folder each, with a `main.py` whose docstring gives its title and description, or a `lesson.ipynb`
whose first cell does.

Beside the folders, `order.txt` names them in the gallery's order, and `thumbnails/` has a picture of each.
"""

import ast
import json
from dataclasses import dataclass
from pathlib import Path

from torchyard.sources import read_tree

_SCRIPT, _NOTEBOOK = "main.py", "lesson.ipynb"


@dataclass(frozen=True)
class Example:
    name: str
    title: str
    description: str
    entry: str
    files: dict[str, bytes]
    thumbnail: bytes | None


def load_examples(folder: Path) -> dict[str, Example]:
    """In the gallery's order. Those that `order.txt` leaves out come last, by name."""
    found = sorted({path.parent.name for entry in (_SCRIPT, _NOTEBOOK) for path in folder.glob(f"*/{entry}")})
    listed = (_read(folder / "order.txt") or b"").decode().split()
    return {name: _load(folder, name) for name in dict.fromkeys([*listed, *found]) if name in found}


def thumbnail_path(folder: Path, name: str) -> Path:
    return folder / "thumbnails" / f"{name}.webp"


def _load(folder: Path, name: str) -> Example:
    files = read_tree(folder / name)
    if _SCRIPT in files:
        entry, opening = _SCRIPT, ast.get_docstring(ast.parse(files[_SCRIPT]))
    else:
        entry, opening = _NOTEBOOK, "".join(json.loads(files[_NOTEBOOK])["cells"][0]["source"]).lstrip("# ")
    title, _, rest = (opening or name).partition("\n")
    description = " ".join(rest.strip().partition("\n\n")[0].split())
    return Example(name, title, description, entry, files, _read(thumbnail_path(folder, name)))


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
