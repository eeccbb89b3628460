"""Pieces of code that run in a script's namespace: a whole file, a cell, or a line from the prompt."""

import ast
import json
import linecache
import re
import sys
import warnings
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from types import CodeType
from typing import Any

from torchyard_client.runner import magics

CELL_MARK = ":cell "
"""Comes between a notebook's path and a cell's number, in the file name of that cell's code."""

_CELL_START = re.compile(r"\s*# ?%%")
_NEWLINE = re.compile(r"\r\n?|\n")


class NotebookError(ValueError):
    __module__ = "builtins"


@dataclass(frozen=True)
class Cell:
    source: str | bytes
    filename: str
    first_line: int = 1
    shows_value: bool = True
    """Whether a last expression is printed."""

    def compiled(self) -> tuple[CodeType, CodeType | None]:
        """The statements, and apart from them the expression whose value is to be shown."""
        tree, lines, notices = self.parse()
        for index, notice in sorted(notices.items()):
            if notice:
                print(f"Torchyard: {Path(self.filename).name}, line {index + 1}: {notice}", file=sys.stderr)
        last = tree.body[-1] if tree.body and self.shows_value else None
        if not isinstance(last, ast.Expr) or _ends_in_semicolon(last, lines):
            return self._compile(tree, "exec"), None
        tree.body.pop()
        return self._compile(tree, "exec"), self._compile(ast.Expression(last.value), "eval")

    def _compile(self, source: Any, mode: str, flags: int = 0) -> Any:
        return compile(source, self.filename, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | flags, dont_inherit=True)

    def parse(self) -> tuple[ast.Module, list[str], dict[int, str]]:
        """The tree, its lines, and by line what to say of IPython's.

        Only a line that Python refuses can be IPython's, so strings and `%` operators are never touched.
        """
        if isinstance(self.source, bytes):
            try:  # which leaves a BOM, CRLF and an encoding line to Python itself
                return self._compile(self.source, "exec", ast.PyCF_ONLY_AST), [], {}
            except SyntaxError as error:
                text = _decode(self.source, error)
        else:
            text = self.source.removeprefix("\ufeff")
        lines = [""] * (self.first_line - 1) + _NEWLINE.split(text)
        notices: dict[int, str] = {}
        while True:
            try:
                with warnings.catch_warnings(action="ignore" if notices else None):
                    return self._compile("\n".join(lines), "exec", ast.PyCF_ONLY_AST), lines, notices
            except SyntaxError as error:
                index = _culprit(lines, (error.lineno or 0) - 1)
                if index in notices or (notice := _replace_magic(lines, index)) is None:
                    raise
                notices[index] = notice


def virtual_cell(source: str, filename: str) -> Cell:
    """A cell that lies in no file, and whose lines tracebacks and `inspect` can show all the same."""
    lines = [f"{line}\n" for line in _NEWLINE.split(source)]
    linecache.cache[filename] = (len(source), None, lines, filename)
    return Cell(source, filename)


def notebook_cell(path: Path, number: int, source: str) -> Cell:
    return virtual_cell(source, f"{path}{CELL_MARK}{number}")


def cells_of(path: Path) -> list[Cell]:
    """What running a file runs: a notebook's code cells, or else the whole of it."""
    content = path.read_bytes()
    if path.suffix.lower() != ".ipynb":
        return [Cell(content, str(path), shows_value=False)]
    return [notebook_cell(path, number, source) for number, source in _code_cells(content, path.name)]


def _code_cells(content: bytes, name: str) -> list[tuple[int, str]]:
    try:
        notebook = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise NotebookError(f"{name} is not a notebook, since it is not JSON: {error}") from None
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        is_old = isinstance(notebook, dict) and "worksheets" in notebook
        cause = (
            "it has a format from before 2015. Save it again with Jupyter" if is_old else "it has no cells"
        )
        raise NotebookError(f"{name} cannot be run as a notebook: {cause}.")
    found = []
    for number, cell in enumerate(notebook["cells"], 1):
        parts = cell.get("source", "") if isinstance(cell, dict) else None
        if not isinstance(parts, str | list) or not all(isinstance(part, str) for part in parts):
            raise NotebookError(f"Cell {number} of {name} is damaged: its source is not text.")
        if cell.get("cell_type") == "code":
            found.append((number, "".join(parts)))
    return found


def _decode(source: bytes, error: SyntaxError) -> str:
    """Raises `error`, which says it better, if the bytes are no text."""
    try:
        return decode_source(source)
    except (SyntaxError, UnicodeError):
        raise error from None


def _culprit(lines: list[str], index: int) -> int:
    """Python blames a quote that is never closed before all else, such as the `%%bash` line above it."""
    for earlier in range(min(index, len(lines) - 1), -1, -1):
        if _CELL_START.match(lines[earlier]):
            break
        if lines[earlier].startswith("%%"):
            return earlier
    return index


def _replace_magic(lines: list[str], index: int) -> str | None:
    """Put Python in place of one of IPython's lines, and give the notice about it. Line numbers stay."""
    translation = magics.translate(lines[index]) if 0 <= index < len(lines) else None
    if translation is None:
        return None
    end = index + 1
    while end < len(lines) and (
        not _CELL_START.match(lines[end]) if translation.skips_cell else lines[end - 1].endswith("\\")
    ):
        end += 1
    if not translation.python.endswith("\\"):
        lines[index:end] = [""] * (end - index)
    lines[index] = translation.python
    return translation.notice


def _ends_in_semicolon(statement: ast.stmt, lines: list[str]) -> bool:
    line = lines[(statement.end_lineno or 1) - 1].encode(errors="replace")
    return line[statement.end_col_offset :].lstrip().startswith(b";")
