"""Finds the modules and tensors that a script can name, each with the shortest expression that does."""

import itertools
import re
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from torch import nn

from torchyard_client.core.handle import Handle

MAX_DEPTH = 6
MAX_ITEMS = 2000
"""Of one list or dict."""
MAX_VISITED = 200_000

_OF_EVERY_MODULE = vars(nn.Module()).keys()
_PLAIN = (str, bytes, int, float, type(None), type, FunctionType)


class Reached(NamedTuple):
    value: Any
    expression: str
    """Such as `nets["actor"]`."""

    @property
    def label(self) -> str:
        """Such as `nets_actor`."""
        return "_".join(re.findall(r"\w+", self.expression))


def script_variables() -> dict[str, Any]:
    """In the order in which they were made. `_` is the prompt's last result."""
    variables = vars(sys.modules["__main__"]).items()
    return {name: value for name, value in variables if name != "_" and not name.startswith("__")}


def reachable() -> list[Reached]:
    """The nearest first. What a module has registered is left to its `state_dict`."""
    waiting = deque((value, name, 1) for name, value in script_variables().items())
    seen: set[int] = set()
    found = []
    while waiting:
        value, expression, depth = waiting.popleft()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if issubclass(type(value), Handle | nn.Module):
            found.append(Reached(value, expression))
        if depth < MAX_DEPTH and len(seen) + len(waiting) < MAX_VISITED:
            inner = (part for part in _parts(value) if not issubclass(type(part[1]), _PLAIN))
            waiting += ((part, expression + step, depth + 1) for step, part in inner)
    return found


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    kind = type(value)
    if issubclass(kind, list | tuple | dict):
        items = value.items() if issubclass(kind, dict) else enumerate(value)
        for key, item in itertools.islice(items, MAX_ITEMS):
            if type(key) in (str, int):
                yield f"[{key!r}]", item
    elif issubclass(kind, nn.Module):
        for path, module in value.named_modules():
            start = f".get_submodule({path!r})" if path else ""
            yield from (
                (start + step, part) for step, part in _attributes(module) if step[1:] not in _OF_EVERY_MODULE
            )
    elif issubclass(kind, ModuleType):
        if _is_beside_script(value):
            yield from _attributes(value)
    elif not issubclass(kind, (Handle, *_PLAIN)) and not kind.__module__.startswith("torchyard_client"):
        yield from _attributes(value)


def _attributes(value: Any) -> Iterator[tuple[str, Any]]:
    try:
        attributes = object.__getattribute__(value, "__dict__")  # which runs no code of the script's
    except AttributeError:
        return
    for name, part in attributes.items():
        if isinstance(name, str) and name.isidentifier() and not name.startswith("__"):
            yield f".{name}", part


def _is_beside_script(module: ModuleType) -> bool:
    file, entry = (vars(each).get("__file__") for each in (module, sys.modules["__main__"]))
    if not file or not entry:
        return False
    path = Path(file).resolve()
    return path.is_relative_to(Path(entry).resolve().parent) and "site-packages" not in path.parts
