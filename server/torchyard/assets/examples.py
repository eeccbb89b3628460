"""The examples: a folder each, with a `main.py` whose docstring gives its title and description."""

import ast
from dataclasses import dataclass
from pathlib import Path

from torchyard.assets import read_tree

_ENTRY = "main.py"


@dataclass(frozen=True)
class ExampleSummary:
    name: str
    title: str
    description: str


@dataclass(frozen=True)
class Example(ExampleSummary):
    entry: str
    files: dict[str, str]


def load_examples(folder: Path) -> dict[str, Example]:
    return {entry.parent.name: _load(entry.parent) for entry in sorted(folder.glob(f"*/{_ENTRY}"))}


def _load(folder: Path) -> Example:
    files = {path: content.decode() for path, content in read_tree(folder).items()}
    title, _, rest = (ast.get_docstring(ast.parse(files[_ENTRY])) or folder.name).partition("\n")
    description = " ".join(rest.strip().partition("\n\n")[0].split())
    return Example(folder.name, title, description, _ENTRY, files)
