"""Splits a call into its key, which decides the answer, and the handles and numbers, which do not.

The key is a flat list of tokens. The definition that the engine needs is rebuilt from those tokens
alone, so two calls with one key cannot differ in anything but their handles and numbers.
"""

import numbers as number_types
import operator
from collections.abc import Iterable, Iterator
from typing import Any

from torchyard.wire.catalog import EXACT_FLOATS, LOOSE_INTS
from torchyard.wire.messages import MAX_DEPTH
from torchyard_client.core import views
from torchyard_client.core.handle import Handle, Meta, Remote
from torchyard_client.core.modes import modes
from torchyard_client.core.values import PYTHON_DTYPES, Named, Size, device

PLAIN: set[type] = set()
"""Tensor and its subclasses that are known to have no `__torch_function__` of their own."""

LIST, TUPLE, SIZE, SLICE, END, OBJECT, KEYWORDS = (object() for _ in range(7))
TRUE, FALSE, ELLIPSIS = ("constant", True), ("constant", False), ("tagged", "ellipsis", True)
FLOAT, INT = ("number", float), ("number", int)
_CONTAINERS: dict[type, object] = {list: LIST, tuple: TUPLE, Size: SIZE}
_LOW, _HIGH = -(2**63), 2**64
_HONOUR_OVERRIDES = 1 << 16


class Loose:
    """An argument that changes from call to call, of which only `key` affects the answer."""

    __slots__ = ("key", "value")

    def __init__(self, value: Any, key: Any = None) -> None:
        self.value = value
        self.key = key


class AnyForms(list[Any]):
    """A list of tensors whose forms do not affect the answer, in a call that predicts its own.

    Its key is its length and its first tensor's form, which gives the call its device label.
    """

    __slots__ = ()


class StandIn:
    """Takes the place of a number that keeps changing, while a step is recorded."""

    def split(self, flags: int, key: list[Any], numbers: list[Any]) -> None:
        raise NotImplementedError


class Overridden(Exception):
    """An argument has a `__torch_function__`, which takes the call over."""


class Unsendable(TypeError):
    pass


def has_override(kind: type) -> bool:
    if kind in PLAIN:
        return False
    override = getattr(kind, "__torch_function__", None)
    return override is not None and override is not disabled_torch_function


def disabled_torch_function(function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    enabled, modes.overrides = modes.overrides, False
    try:
        return function(*args, **(kwargs or {}))
    finally:
        modes.overrides = enabled


def split(
    values: Iterable[Any], flags: int, key: list[Any], handles: list[Any], numbers: list[Any], depth: int = 0
) -> None:
    for value in values:
        kind = type(value)
        if kind in PLAIN:
            base = value._base
            if base is not None and base._epoch != value._epoch:
                views.catch_up(value)
            key.append(value._meta)
            handles.append(value)
        elif value is None:
            key.append(None)
        elif kind is bool:
            key.append(TRUE if value else FALSE)
        elif kind is int:
            if not _LOW <= value < _HIGH:
                key.append(("tagged", "int", str(value)))
            elif flags & LOOSE_INTS and value < -_LOW:
                key.append(INT)
                numbers.append(value)
            else:
                key.append(value)
        elif kind is float:
            if flags & EXACT_FLOATS:
                key.append(("tagged", "float", repr(value)))
            else:
                key.append(FLOAT)
                numbers.append(value)
        elif kind in _CONTAINERS:
            if depth >= MAX_DEPTH:
                raise ValueError(f"An argument is nested more than {MAX_DEPTH} deep")
            key.append(_CONTAINERS[kind])
            if value:
                split(value, flags & ~LOOSE_INTS, key, handles, numbers, depth + 1)
            key.append(END)
        elif kind is AnyForms and PLAIN.issuperset(map(type, value)):
            key.append(("tensors", len(value), value[0]._meta if value else None))
            handles += value
        elif kind is Loose:
            key.append(("number", value.key))
            numbers.append(value.value)
        elif kind is str:
            key.append(("constant", value))
        elif kind is slice:
            key.append(SLICE)
            split((value.start, value.stop, value.step), 0, key, handles, numbers, depth)
            key.append(END)
        elif isinstance(value, Named):
            key.append(value)
        else:
            _split_rare(value, flags, key, handles, numbers, depth)


def _split_rare(
    value: Any, flags: int, key: list[Any], handles: list[Any], numbers: list[Any], depth: int
) -> None:
    kind = type(value)
    if flags & _HONOUR_OVERRIDES and modes.overrides and has_override(kind):
        raise Overridden
    if isinstance(value, Handle):
        if not has_override(kind):
            PLAIN.add(kind)
        key.append(views.current_meta(value))
        handles.append(value)
    elif isinstance(value, Remote):
        key.append(OBJECT)
        handles.append(value)
    elif hasattr(kind, "_remote"):
        key.append(OBJECT)
        handles.append(value._remote)
    elif isinstance(value, StandIn):
        value.split(flags, key, numbers)
    elif value is ...:
        key.append(ELLIPSIS)
    elif kind is complex:
        key.append(("tagged", "complex", (repr(value.real), repr(value.imag))))
    else:
        split((_ordinary(value),), flags, key, handles, numbers, depth)


def _ordinary(value: Any) -> Any:
    """The built-in value that a subclass, a NumPy scalar or a Python type stands for."""
    if isinstance(value, type) and value in PYTHON_DTYPES:
        return PYTHON_DTYPES[value]
    if isinstance(value, device):
        return str(value)
    if (
        type(value).__module__ == "numpy"
        and getattr(value, "shape", None) == ()
        and value.dtype.kind in "biufc"
    ):
        return value.item()
    for kind, convert in _CONVERSIONS:
        if isinstance(value, kind):
            return convert(value)
    name = type(value).__qualname__
    raise Unsendable(name if type(value).__module__ == "builtins" else f"{type(value).__module__}.{name}")


_CONVERSIONS: list[tuple[Any, Any]] = [
    (tuple, tuple), (list, list), (str, str.__str__), (number_types.Integral, lambda v: operator.index(v) + 0),
    (float, float), (complex, complex),
]  # fmt: skip


def honouring_overrides(flags: int) -> int:
    return flags | _HONOUR_OVERRIDES


class _Template:
    def __init__(self, tokens: Iterator[Any]) -> None:
        self._tokens = tokens
        self.handles = self.numbers = 0

    def sequence(self) -> list[Any]:
        items = []
        for token in self._tokens:
            if token is END:
                break
            items.append(self.value(token))
        return items

    def value(self, token: Any) -> Any:
        if token is OBJECT or isinstance(token, Meta):
            self.handles += 1
            return {"handle": self.handles - 1}
        if token is LIST:
            return self.sequence()
        if token is TUPLE or token is SIZE or token is SLICE:
            return {{TUPLE: "tuple", SIZE: "size", SLICE: "slice"}[token]: self.sequence()}
        if isinstance(token, Named):
            return {token.tag: token.name}
        if not isinstance(token, tuple):
            return token
        if token[0] == "tensors":
            return [self.value(OBJECT) for _ in range(token[1])]
        if token[0] == "number":
            self.numbers += 1
            return {"number": self.numbers - 1}
        return token[1] if token[0] == "constant" else {token[1]: token[2]}


def template(tokens: Iterable[Any]) -> tuple[list[Any], dict[str, Any]]:
    """The arguments and keywords that a key's tokens spell."""
    remaining = iter(tokens)
    reader = _Template(remaining)
    args, kwargs = [], {}
    for token in remaining:
        if token is KEYWORDS:
            kwargs = {name: reader.value(next(remaining)) for name in next(remaining)}
        else:
            args.append(reader.value(token))
    return args, kwargs
