"""Adjusts a library when it is first imported."""

import copy
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from torchyard_client.interpreter import javascript
from torchyard_client.interpreter.origins import is_script_file


class AfterImport:
    """Calls a function with a library's module, once that has run. Goes before Python's own finders."""

    def __init__(self, functions: Mapping[str, Callable[[Any], object]]) -> None:
        self._functions = functions
        for name in functions.keys() & sys.modules.keys():
            functions[name](sys.modules[name])

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self._functions else None
        if spec is None or is_script_file(spec.origin or ""):
            return None
        loader: Any = copy.copy(spec.loader)  # one loader serves a whole zipped package
        execute = loader.exec_module

        def execute_and_call(module: ModuleType) -> None:
            with javascript.unnoticed():  # HTTP libraries import it for transports that are then replaced
                execute(module)
            self._functions[name](module)

        spec.loader, loader.exec_module = loader, execute_and_call
        return spec
