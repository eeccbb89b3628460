"""Reads an .ipynb file, and names its fault if it has one."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CELL_MARK = ":cell "
"""The file name of a cell's code is its notebook's path, this, its number, and then which execution it was."""


class NotebookError(ValueError):
    __module__ = "builtins"


@dataclass(frozen=True)
class NotebookCell:
    path: Path
    number: int
    """Counted from 1, among cells of every type."""
    source: str
    key: str | None = None
    """Its name to whoever keeps its outputs."""
    may_raise: bool = False


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def read_notebook(path: Path) -> dict[str, Any]:
    try:
        notebook = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise NotebookError(f"{path.name} is not a notebook, since it is not JSON: {error}") from None
    if fault := _fault_of(notebook):
        raise NotebookError(f"{path.name} cannot be run as a notebook: {fault}.")
    for number, cell in enumerate(notebook["cells"], 1):
        if fault := _fault_of_cell(cell):
            raise NotebookError(f"Cell {number} of {path.name} is damaged: {fault}.")
    return dict(notebook)


def code_cells(notebook: dict[str, Any], path: Path) -> list[NotebookCell]:
    """Those that a run of all cells runs. Each one's key is its number."""
    found = []
    for number, cell in enumerate(notebook["cells"], 1):
        tags = cell.get("metadata", {}).get("tags") or []
        if cell.get("cell_type") == "code" and "skip-execution" not in tags:
            source = "".join(cell.get("source", ""))
            found.append(NotebookCell(path, number, source, str(number), "raises-exception" in tags))
    return found


def _fault_of(notebook: Any) -> str | None:
    if isinstance(notebook, dict) and "worksheets" in notebook:
        return "it has a format from before 2015. Save it again with Jupyter"
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        return "it has no cells"
    if (version := notebook.get("nbformat", 4)) != 4:
        return f"its format is {version!r:.20}, and not 4"
    if not isinstance(notebook.get("nbformat_minor", 0), int):
        return "its nbformat_minor is not a whole number"
    return None if isinstance(notebook.get("metadata", {}), dict) else "its metadata is not an object"


def _fault_of_cell(cell: Any) -> str | None:
    parts = cell.get("source", "") if isinstance(cell, dict) else None
    if not isinstance(parts, str | list) or not all(isinstance(part, str) for part in parts):
        return "its source is not text"
    if not isinstance(metadata := cell.get("metadata", {}), dict):
        return "its metadata is not an object"
    if not isinstance(metadata.get("tags") or [], list):
        return "its tags are not a list"
    return None if isinstance(cell.get("cell_type"), str) else "it has no cell_type"
