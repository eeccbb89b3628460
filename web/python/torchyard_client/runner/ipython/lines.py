"""IPython's translation into Python, with every line left at its number."""

import re
from collections.abc import Callable

from IPython.core.inputtransformer2 import TransformerManager

_BLANK_LINES = re.compile(r"(?:[ \t]*\r?\n)*")
_MAGIC_WITH_CODE = re.compile(r"%%(?:time|timeit|capture|prun)\b.*\n(?=\s*\S)")


class Transformer(TransformerManager):
    def do_one_token_transform(self, lines: list[str]) -> tuple[bool, list[str]]:
        """IPython joins the lines of a command that is continued with backslashes."""
        changed, after = super().do_one_token_transform(lines)
        if lost := len(lines) - len(after):
            joined = next(index for index, line in enumerate(after) if line != lines[index])
            after[joined + 1 : joined + 1] = ["\n"] * lost
        return changed, after


def in_place(transform: Callable[[str], str], source: str) -> str:
    """Call `transform`, which would drop the blank lines at the start, and count a magic's code from its own top."""
    blank = _BLANK_LINES.match(source)[0]  # type: ignore[index]
    above, source = "\n" * blank.count("\n"), source[len(blank) :]
    if magic := _MAGIC_WITH_CODE.match(source):
        source = f"{magic[0]}{above}\n{source[magic.end() :]}"
    return above + transform(source)


def translate(source: str, index: int) -> str:
    """One line of Python for a command or a cell magic, which follows `index` lines of a script."""
    indent = source[: len(source) - len(source.lstrip())]
    return indent + in_place(Transformer().transform_cell, "\n" * index + source.lstrip()).strip()
