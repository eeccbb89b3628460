"""Turns argument values, as the wire and programs spell them, into a function that builds the arguments.

A call's tensors and numbers lie in a list of slots. Constants are appended to the same list once, so
building a flat argument list is one `itemgetter`.
"""

import base64
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import torch

from torchyard.wire import catalog
from torchyard.wire.messages import MAX_DEPTH

Slots = list[Any]
Builder = Callable[[Slots], Any]

DTYPES: dict[str, torch.dtype] = {name: getattr(torch, name) for name in catalog.DTYPES}
_NAMED: dict[str, dict[str, Any]] = {
    "dtype": DTYPES,
    "layout": {name: getattr(torch, name) for name in catalog.LAYOUTS},
    "memory_format": {name: getattr(torch, name) for name in catalog.MEMORY_FORMATS},
}
_CONSTANTS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "int": int,
    "complex": lambda parts: complex(*map(float, parts)),
    "ellipsis": lambda _: ...,
    "size": torch.Size,
    "bytes": base64.b64decode,
    "data": lambda data: data,
}
_SEQUENCES: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "slice": lambda parts: slice(*parts)}


def named(kind: str, name: Any) -> Any:
    if not isinstance(name, str) or name not in _NAMED[kind]:
        raise ValueError(f"{name!r:.50} is not a {kind}; use one of {', '.join(_NAMED[kind])}")
    return _NAMED[kind][name]


class Compiler:
    def __init__(self, slots: Slots, resolve: Callable[[str, Any], int | None]) -> None:
        """`resolve(tag, content)` gives the slot of a reference, or None for a tag it does not know."""
        self._slots = slots
        self._resolve = resolve

    def call(self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Builder:
        positional = self.sequence(args)
        if not kwargs:
            return lambda slots: function(*positional(slots))
        keywords = self.keywords(kwargs)
        return lambda slots: function(*positional(slots), **keywords(slots))

    def keywords(self, kwargs: dict[str, Any]) -> Builder:
        names, values = tuple(kwargs), self.sequence(list(kwargs.values()))
        return lambda slots: dict(zip(names, values(slots)))  # noqa: B905

    def sequence(self, values: Sequence[Any], depth: int = 0, as_list: bool = False) -> Builder:
        """It builds a list, or without `as_list` perhaps a tuple."""
        if depth > MAX_DEPTH:
            raise ValueError(f"An argument is nested more than {MAX_DEPTH} deep")
        parts = [self._value(value, depth) for value in values]
        indices = [part for part in parts if isinstance(part, int)]
        if len(indices) < len(parts):
            builders = [itemgetter(part) if isinstance(part, int) else part for part in parts]
            return lambda slots: [build(slots) for build in builders]
        start = min(indices, default=0)
        if indices == list(range(start, start + len(indices))):
            return itemgetter(slice(start, start + len(indices)))
        pick = itemgetter(*indices)
        return (lambda slots: list(pick(slots))) if as_list else pick

    def _value(self, value: Any, depth: int) -> int | Builder:
        """The slot that holds a value, or a function that builds it."""
        if isinstance(value, list):
            return self.sequence(value, depth + 1, as_list=True)
        if not isinstance(value, dict):
            if not (value is None or isinstance(value, bool | int | float | str)):
                raise ValueError(f"A {type(value).__name__} cannot be an argument")
            return self._constant(value)
        if len(value) != 1:
            raise ValueError(f"An argument written as an object has one field, not {len(value)}")
        ((tag, content),) = value.items()
        if tag in _SEQUENCES and isinstance(content, list):
            return self._container(_SEQUENCES[tag], content, depth)
        if tag in _NAMED:
            return self._constant(named(tag, content))
        if tag in _CONSTANTS:
            return self._constant(_CONSTANTS[tag](content))
        slot = self._resolve(tag, content)
        if slot is None:
            raise ValueError(f"{value!r:.80} is not a kind of argument")
        return slot

    def _container(self, make: Callable[[Any], Any], items: list[Any], depth: int) -> int | Builder:
        if all(item is None or isinstance(item, int | float) for item in items):
            return self._constant(make(items))
        build = self.sequence(items, depth + 1)
        return lambda slots: make(build(slots))

    def _constant(self, value: Any) -> int:
        self._slots.append(value)
        return len(self._slots) - 1
