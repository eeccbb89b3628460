"""Pieces of code that run in a script's namespace: a whole file, a cell, or a line from the prompt."""

import ast
import linecache
import re
import warnings
from dataclasses import dataclass
from importlib.util import decode_source
from types import CodeType
from typing import Any

_CELL_START = re.compile(r"\s*# ?%%")
_NEWLINE = re.compile(r"\r\n?|\n")
_IPYTHONS_LINE = re.compile(r"\s*(?:(?:[\w, ]+=\s*)?(?:%%?[a-zA-Z]|!\s*[^\s=])|\?\??\S|[\w.*%]+\?\??\s*$)")


@dataclass(frozen=True)
class Cell:
    source: str | bytes
    filename: str
    first_line: int = 1
    shows_value: bool = True
    """Whether a last expression is printed."""

    def compiled(self) -> tuple[CodeType, CodeType | None, bool]:
        """The statements, apart from them the expression whose value is to be shown, and whether they need IPython."""
        tree, lines, needs_ipython = self.parse()
        last = tree.body[-1] if tree.body and self.shows_value else None
        if not isinstance(last, ast.Expr) or _ends_in_semicolon(last, lines):
            return self._compile(tree, "exec"), None, needs_ipython
        tree.body.pop()
        return self._compile(tree, "exec"), self._compile(ast.Expression(last.value), "eval"), needs_ipython

    def _compile(self, source: Any, mode: str, flags: int = 0) -> Any:
        return compile(source, self.filename, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | flags, dont_inherit=True)

    def parse(self) -> tuple[ast.Module, list[str], bool]:
        """The tree, its lines, and whether some were IPython's.

        Only a line that Python refuses can be IPython's, so strings and `%` operators are never touched.
        """
        if isinstance(self.source, bytes):
            try:  # which leaves a BOM, CRLF and an encoding line to Python itself
                return self._compile(self.source, "exec", ast.PyCF_ONLY_AST), [], False
            except SyntaxError as error:
                text = _decode(self.source, error)
        else:
            text = self.source.removeprefix("\ufeff")
        lines = [""] * (self.first_line - 1) + _NEWLINE.split(text)
        translated: set[int] = set()
        while True:
            try:
                with warnings.catch_warnings(action="ignore" if translated else None):
                    return self._compile("\n".join(lines), "exec", ast.PyCF_ONLY_AST), lines, bool(translated)
            except SyntaxError as error:
                index = _culprit(lines, (error.lineno or 0) - 1)
                if (
                    index in translated
                    or not 0 <= index < len(lines)
                    or not _IPYTHONS_LINE.match(lines[index])
                ):
                    raise
            _translate(lines, index)
            translated.add(index)


def remember_source(source: str, filename: str) -> None:
    """For code that lies in no file, so that tracebacks and `inspect` can show its lines all the same."""
    lines = [f"{line}\n" for line in _NEWLINE.split(source.removesuffix("\n"))]
    linecache.cache[filename] = (len(source), None, lines, filename)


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


def _translate(lines: list[str], index: int) -> None:
    """Put Python in place of one of IPython's lines, or of a cell magic's cell. Line numbers stay."""
    from torchyard_client.runner.ipython.lines import translate

    end, takes_cell = index + 1, lines[index].startswith("%%")
    while end < len(lines) and (
        not _CELL_START.match(lines[end]) if takes_cell else lines[end - 1].endswith("\\")
    ):
        end += 1
    lines[index:end] = [translate("\n".join(lines[index:end]), index), *[""] * (end - index - 1)]


def _ends_in_semicolon(statement: ast.stmt, lines: list[str]) -> bool:
    line = lines[(statement.end_lineno or 1) - 1].encode(errors="replace")
    return line[statement.end_col_offset :].lstrip().startswith(b";")
