"""Shows the notices of `explaining`, on standard error and at their lines."""

import contextlib
import os
import re
import sys
from collections.abc import Callable

from torchyard_client.interpreter.origins import Line, line_number

_CELL = re.compile(r" In\[(\d+)\]'*$")


class Notices:
    def __init__(self) -> None:
        self.enabled = True
        self.mark: Callable[[str, int, str, bool], None] | None = None
        """Shows a text at a file's line, where there is an editor."""
        self.given: set[str] = set()
        """The kinds of mistake that have had their notice."""

    def wants(self, kind: str) -> bool:
        return self.enabled and kind not in self.given

    def once(self, kind: str, text: str, line: Line | None) -> None:
        if self.wants(kind):
            self.given.add(kind)
            self.tell(text, line, is_of_code=True)

    def tell(self, text: str, line: Line | None, *, is_of_code: bool = False) -> None:
        """One that is of the numbers, and not of the code, loses its mark at a branch."""
        with contextlib.suppress(Exception):  # the script may have closed or replaced the stream
            sys.stderr.write(f"Torchyard: {text}\n")
        if self.mark is not None and line is not None:
            self.mark(line[0].co_filename, line_number(line), text, is_of_code)


notices = Notices()


def count_of(path: str) -> int | None:
    """The number of a cell's execution, if this names one."""
    return int(cell[1]) if (cell := _CELL.search(path)) else None


def place(line: Line | None) -> str:
    """Such as `train.py:31`. A cell is named as in a traceback."""
    if line is None:
        return "a line that is no longer known"
    path, number = line[0].co_filename, line_number(line)
    if count := count_of(path):
        return f"Cell In[{count}], line {number}"
    return f"{os.path.basename(path)}:{number}"
