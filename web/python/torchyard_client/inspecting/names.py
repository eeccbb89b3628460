"""Finds what a script calls its tensors, modules and optimizers."""

import itertools
import re
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any

from torch import nn

from torchyard_client.core.handle import Handle
from torchyard_client.core.internals import id_of

_ITEMS_LOOKED_AT = 200
"""In one list or dict."""


class Names:
    """A given name comes first, then a place in a module, then a variable, then a place in a list or dict."""

    def __init__(self, frame: FrameType, given: Mapping[str, Any] | None) -> None:
        if given is not None and not isinstance(given, Mapping):
            raise TypeError(f"names is a dict such as {{'loss': loss}}, not a {type(given).__name__}")
        chosen = [(str(name), value) for name, value in (given or {}).items()]
        found = [
            pair
            for scope in (frame.f_locals, frame.f_globals)
            for pair in scope.items()
            if not str(pair[0]).startswith("_")
        ]
        # The values are held too, so that no identity can pass to another object.
        self._named: dict[int, tuple[str, Any]] = {}
        for name, value in itertools.chain(
            chosen, _in_modules(chosen + found), found, _in_containers(chosen + found)
        ):
            self._named.setdefault(id(value), (name, value))
        self.tensors = {
            id_of(value): (name, value) for name, value in self._named.values() if isinstance(value, Handle)
        }

    def of(self, value: Any) -> str | None:
        return self._named.get(id(value), (None,))[0]

    def of_id(self, handle: int | None) -> str | None:
        return self.tensors[handle][0] if handle in self.tensors else None


def _in_modules(variables: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    for name, value in variables:
        if isinstance(value, nn.Module):
            for path, tensor in itertools.chain(value.named_parameters(), value.named_buffers()):
                yield re.sub(r"\.(\d+)\b", r"[\1]", f"{name}.{path}".replace("._orig_mod", "")), tensor


def _in_containers(variables: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    for name, value in variables:
        if isinstance(value, list | tuple | dict):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            for key, item in itertools.islice(items, _ITEMS_LOOKED_AT):
                if isinstance(item, Handle) and isinstance(key, int | str):
                    yield f"{name}[{key!r}]", item


def fresh(stem: str, taken: set[str]) -> str:
    """`stem` with the first number that makes it new. It is then taken."""
    name = next(name for number in itertools.count(1) if (name := f"{stem}{number}") not in taken)
    taken.add(name)
    return name
