"""Names each cell's code after its place in the project, by which Stop, guards and errors know it for the user's."""

import ast
import linecache
import sys
from types import CodeType, FrameType
from typing import Any

from IPython.core.compilerop import CachingCompiler

from torchyard_client.runner.cells import remember_source
from torchyard_client.runner.tracebacks import is_hidden

_TIMED = ("<timed ", "<magic-timeit")


class Compiler(CachingCompiler):
    def __init__(self) -> None:
        super().__init__()
        self.place, self.count = "<cell>", 0
        """Of the cell that is running."""

    def cache(self, transformed_code: str, number: int = 0, raw_code: str | None = None) -> str:
        name = f"{self.place} In[{self.count}]"
        while name in linecache.cache:  # a magic runs a cell within the cell
            name += "'"
        if self.count:
            self._filename_map[name] = self.count
        remember_source(raw_code or transformed_code, name)
        return name

    def __call__(self, source: Any, filename: str, symbol: str, **options: Any) -> CodeType:
        if filename.startswith(_TIMED):
            caller = _users_frame()
            filename, line = caller.f_code.co_filename, caller.f_lineno
            for node in ast.walk(source):
                if getattr(node, "lineno", line) < line:
                    vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
        return super().__call__(source, filename, symbol, **options)


def _users_frame() -> FrameType:
    frame = sys._getframe()
    while is_hidden(frame.f_code.co_filename) and frame.f_back is not None:
        frame = frame.f_back
    return frame
