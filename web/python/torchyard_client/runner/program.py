"""Executes the user's code, in the `__main__` of the script or notebook that it comes from."""

import asyncio
import builtins
import importlib
import inspect
import linecache
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from torchyard_client.interpreter.origins import is_scripts
from torchyard_client.runner.cells import Cell
from torchyard_client.runner.namespaces import Namespace
from torchyard_client.runner.notebooks import NotebookCell, is_notebook

if TYPE_CHECKING:
    from torchyard_client.runner.ipython.shell import Shell

_FRAME_FUNCTIONS = ("update", "draw")


class Program:
    def __init__(self, entry: Path, args: Sequence[str], show_error: Callable[[BaseException], None]) -> None:
        self.path = entry.absolute()
        self.shell: Shell | None = None
        """IPython, once something has needed it."""
        self._show_error = show_error
        self._scripts_folder = os.getcwd()
        self._namespaces: dict[Path | None, Namespace] = {}
        self._by_notebook: dict[str, Namespace] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._judged: dict[str, tuple[object, bool]] = {}
        self.namespace = self._last = self.namespace_of(self.path)
        self.namespace.enter()
        sys.argv = [str(entry), *args]

    def namespace_of(self, file: Path | None, notebook: str | None = None) -> Namespace:
        """Each notebook has one, and scripts share one. The prompt, with no file, has that of the last cell.

        `notebook` is the page's name for it, which stays when its file is renamed.
        """
        if file is None:
            return self._last
        if notebook in self._by_notebook:
            return self._by_notebook[notebook]
        key = file if is_notebook(file) else None
        if key not in self._namespaces or (notebook and self._namespaces[key] in self._by_notebook.values()):
            self._namespaces[key] = Namespace(file, self._scripts_folder)
        if notebook:
            self._by_notebook[notebook] = self._namespaces[key]
        return self._namespaces[key]

    def turn_to(self, file: Path | None, notebook: str | None = None) -> None:
        """Call before executing a piece of that file."""
        self._last = namespace = self.namespace_of(file, notebook)
        if file and notebook:
            self._namespaces[file] = namespace
            namespace.move_to(file, is_entered=namespace is self.namespace)
        self.enter(namespace)

    def enter(self, namespace: Namespace) -> None:
        if namespace is not self.namespace:
            self.namespace.leave()
            self.namespace = namespace
            namespace.enter()
            if self.shell is not None:
                self.shell.use(namespace.module)

    @contextmanager
    def _entered(self, namespace: Namespace) -> Iterator[None]:
        before = self.namespace
        self.enter(namespace)
        try:
            yield
        finally:
            self.enter(before)

    def execute(self, cell: Cell | NotebookCell, prepare: Callable[[], None] = lambda: None) -> None:
        """`prepare` runs once a notebook's cell has begun, so that what it prints is among the cell's outputs."""
        linecache.checkcache()
        if isinstance(cell, NotebookCell):
            importlib.invalidate_caches()
            self._ipython().execute(cell, prepare)
            return
        statements, shown, needs_ipython = cell.compiled()
        if needs_ipython:
            self._ipython()
        self._evaluate(statements)
        if shown is not None:
            # During a pause, the hook may be that of the notebook's cell that is held.
            (sys.displayhook if self.shell is None else sys.__displayhook__)(self._evaluate(shown))
            if self.shell is not None and "_" in vars(
                builtins
            ):  # or IPython would leave `_` alone from now on
                self.shell.push({"_": vars(builtins).pop("_")}, interactive=False)

    def go_on(self, rest: Callable[[], Any]) -> None:
        """Execute what remains of a script after a branch."""
        if inspect.iscoroutine(result := rest()):
            self._complete(result)

    def uses_ui(self) -> bool:
        """Whether the user's code has imported it. In a browser it is in `sys.modules` from the start."""
        if (ui := sys.modules.get("ui")) is None:
            return False
        modules = [
            each for each in list(sys.modules.values()) if type(each) is ModuleType and is_scripts(each)
        ]
        return any(
            value is ui
            or (type(value) is FunctionType and value.__globals__ is vars(ui))
            or (type(value) is FunctionType and name in _FRAME_FUNCTIONS and "ui" in value.__code__.co_names)
            for module in modules
            for name, value in vars(module).items()
        )

    def frame_functions(self) -> dict[str, Any]:
        return {name: self.namespace.names[name] for name in _FRAME_FUNCTIONS if self._defines(name)}

    def call(self, name: str, *args: object) -> None:
        """Call one of the script's functions, if it has it by now."""
        if self._defines(name) and inspect.iscoroutine(result := self.namespace.names[name](*args)):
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

    def _ipython(self) -> "Shell":
        if self.shell is None:
            from torchyard_client.runner.ipython.shell import start

            self.shell = start(self.namespace.module, self._show_error, self._complete)
            self.shell.bookmark = lambda: partial(self._entered, self.namespace)
        return self.shell

    def _defines(self, name: str) -> bool:
        function = self.namespace.names.get(name)
        if name not in _FRAME_FUNCTIONS:
            return callable(function)
        # Asked twice a frame, and a signature is slow to find.
        if name not in self._judged or self._judged[name][0] is not function:
            self._judged[name] = function, _is_frame_function(function)
        return self._judged[name][1]

    def _evaluate(self, code: CodeType) -> Any:
        result = eval(code, self.namespace.names)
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
