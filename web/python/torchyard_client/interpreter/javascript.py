"""Tells the script's use of JavaScript from our own."""

import importlib
import sys
from typing import Any

_WAYS_IN = ("js", "pyodide_js")


def forget_imports() -> None:
    for name in _WAYS_IN:
        sys.modules.pop(name, None)


def is_imported() -> bool:
    return any(name in sys.modules for name in _WAYS_IN)


def new_request() -> Any:
    """An XMLHttpRequest. It is looked up late, so that no JavaScript object is held before a run."""
    was_imported = is_imported()
    request = importlib.import_module("js").XMLHttpRequest.new()
    if not was_imported:
        forget_imports()
    return request
