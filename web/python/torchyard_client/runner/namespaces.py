"""What a script or a notebook has to itself: its `__main__`, its folder, and the modules that it imports from there.

In Jupyter each notebook has a process. Here they take turns in one, which also has the run's engine.
"""

import builtins
import os
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from torchyard_client.interpreter.origins import is_script_file, is_within
from torchyard_client.runner.notebooks import is_notebook


class Namespace:
    def __init__(self, file: Path, scripts_folder: str) -> None:
        """A script runs in `scripts_folder`, and a notebook in its own."""
        self.module = ModuleType("__main__")
        self.names = vars(self.module)
        self.names["__builtins__"] = builtins
        self._folder = str(file.parent)
        self._modules: dict[str, ModuleType] = {}
        if is_notebook(file):  # as in Jupyter, it has no `__file__`, and its imports follow `%cd`
            self.names["__session__"] = str(file)
            self._paths, self._working_folder = ["", self._folder], self._folder
        else:
            self.names["__file__"] = str(file)
            self._paths, self._working_folder = [self._folder], scripts_folder

    def enter(self) -> None:
        sys.modules.update(self._modules, __main__=self.module)
        sys.path[:0] = self._paths
        os.chdir(self._working_folder if os.path.isdir(self._working_folder) else self._folder)

    def leave(self) -> None:
        """The next folder may have a utils.py of its own."""
        with suppress(FileNotFoundError):
            self._working_folder = os.getcwd()
        for path in self._paths:
            with suppress(ValueError):
                sys.path.remove(path)
        self._modules = {name: sys.modules.pop(name) for name in list(sys.modules) if self._has(name)}

    def move_to(self, notebook: Path, *, is_entered: bool) -> None:
        """Its file may have been renamed. In another folder it keeps its variables, and imports afresh."""
        self.names["__session__"] = str(notebook)
        if (folder := str(notebook.parent)) == self._folder:
            return
        if is_entered:
            self.leave()
        self._folder = self._working_folder = folder
        self._paths, self._modules = ["", folder], {}
        if is_entered:
            self.enter()

    def _has(self, name: str) -> bool:
        fields = getattr(sys.modules[name], "__dict__", {})
        path = fields.get("__file__") or next(iter(getattr(fields.get("__path__"), "_path", ())), None)
        return isinstance(path, str) and is_within(path, self._folder) and is_script_file(path)
