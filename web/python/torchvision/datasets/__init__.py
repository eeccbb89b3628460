"""torchvision's data sets. Each module is imported when it is first used, since a script needs one of fifty."""

import ast
import importlib
import pkgutil
from pathlib import Path
from typing import Any

from torchyard_client.interpreter.importer import torch_sources

_FOLDER = Path(torch_sources(), "torchvision", "datasets")
_HOMES = {
    alias.name: f"{__name__}.{statement.module}" if statement.level else str(statement.module)
    for statement in ast.walk(ast.parse((_FOLDER / "__init__.py").read_bytes()))
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
        return globals()[name]
    if any(module.name == name for module in pkgutil.iter_modules([str(_FOLDER)])):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
