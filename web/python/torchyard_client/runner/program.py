"""The script's `__main__`: the namespace in which its file, its cells and its callbacks run."""

import asyncio
import builtins
import inspect
import linecache
import sys
from collections.abc import Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from torchyard_client.runner.cells import CELL_MARK, Cell

_FRAME_FUNCTIONS = ("update", "draw")


class Program:
    def __init__(self, entry: Path, args: Sequence[str]) -> None:
        self.path = entry.absolute()
        module = ModuleType("__main__")
        self._globals = vars(module)
        self._globals.update(__file__=str(self.path), __builtins__=builtins)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._judged: dict[str, tuple[object, bool]] = {}
        sys.modules["__main__"] = module
        sys.argv = [str(entry), *args]
        sys.path.insert(0, str(self.path.parent))

    def execute(self, cell: Cell) -> None:
        linecache.checkcache()
        if CELL_MARK in cell.filename:
            vars(builtins).setdefault("display", _display)
        statements, shown = cell.compiled()
        self._evaluate(statements)
        if shown is not None:
            sys.displayhook(self._evaluate(shown))

    def frame_functions(self) -> dict[str, Any]:
        return {name: self._globals[name] for name in _FRAME_FUNCTIONS if self._defines(name)}

    def call(self, name: str, *args: object) -> None:
        """Call one of the script's functions, if it has it by now."""
        if self._defines(name) and inspect.iscoroutine(result := self._globals[name](*args)):
            self._complete(result)

    def run_tasks(self) -> None:
        """Give a turn to the asyncio tasks that the script has started."""
        if self._loop is not None:
            self._loop.run_until_complete(asyncio.sleep(0))

    def cancel_tasks(self) -> None:
        if self._loop is not None:
            for task in asyncio.all_tasks(self._loop):
                task.cancel()
            self.run_tasks()

    def close(self) -> None:
        if self._loop is not None:
            self.cancel_tasks()
            self._loop.close()

    def _defines(self, name: str) -> bool:
        function = self._globals.get(name)
        if name not in _FRAME_FUNCTIONS:
            return callable(function)
        # Asked twice a frame, and a signature is slow to find.
        if name not in self._judged or self._judged[name][0] is not function:
            self._judged[name] = function, _is_frame_function(function)
        return self._judged[name][1]

    def _evaluate(self, code: CodeType) -> Any:
        result = eval(code, self._globals)
        return self._complete(result) if code.co_flags & inspect.CO_COROUTINE else result

    def _complete(self, coroutine: Any) -> Any:
        # The loop exists only for scripts that await, so that the others can call `asyncio.run` themselves.
        self._loop = self._loop or asyncio.new_event_loop()
        return self._loop.run_until_complete(coroutine)


def _is_frame_function(function: Any) -> bool:
    """Not so a helper such as `update(w, lr)`, a class, or the `draw` that `from pylab import *` brings."""
    if not callable(function) or isinstance(function, type):
        return False
    function = getattr(function, "forward", function)  # a module's `__call__` takes anything
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError):
        return False
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code is None or "site-packages" not in Path(code.co_filename).parts


def _display(*values: object) -> None:
    """Notebooks use this name without importing it."""
    for value in values:
        print(repr(value))
