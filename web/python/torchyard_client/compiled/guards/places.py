"""The two kinds of fact that guards hold, and how plain values and tensors are compared."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from torchyard_client.core.handle import BOOKKEEPING, Handle, Meta
from torchyard_client.core.views import current_meta

GONE = (LookupError, AttributeError, ValueError)
"""What reading a place raises once it no longer exists."""

_ATOMS = frozenset({type(None), bool, int, str, bytes, range, type(...), type(NotImplemented)})
get_attribute = object.__getattribute__


class Place(NamedTuple):
    """`get(owner, key)` gave `value`. `put(key, value)` puts that back."""

    get: Callable[[Any, Any], Any]
    owner: Any
    key: Any
    value: Any
    put: Callable[[Any, Any], Any]
    label: str


class Shape(NamedTuple):
    """`measure(owner)` gave `size`, such as a list's length or a dict's keys."""

    measure: Callable[[Any], Any]
    owner: Any
    size: Any
    undo: Callable[[], Any] | None  # None for what the recorder looks after
    label: str


def layout_of(tensor: Handle) -> Meta:
    """All of a tensor's form that a step's Python can go by."""
    meta = current_meta(tensor)
    return meta.but(view=0) if meta.form.view else meta


def tensor_attributes(tensor: Handle) -> Any:
    return tensor.__dict__.keys() - BOOKKEEPING


def is_number(value: Any) -> bool:
    return type(value) is int or (type(value).__name__ in ("float", "float64") and isinstance(value, float))


def is_atom(value: Any) -> bool:
    return atom(value) is not None


def is_same(new: Any, old: Any) -> bool:
    if new is old or type(new) is not type(old):
        return new is old
    if isinstance(new, tuple):
        return len(new) == len(old) and all(map(is_same, new, old))
    return atom(new) is not None and atom(new) == atom(old)


def atom(value: Any) -> tuple[Any, ...] | None:
    kind = type(value)
    if kind in _ATOMS:
        return kind, value
    if kind is float or kind is complex:
        return kind, repr(value)
    if (numpy := sys.modules.get("numpy")) is not None:
        if issubclass(kind, numpy.number | numpy.bool_ | numpy.character):
            return kind, value.tobytes()
        if issubclass(kind, numpy.dtype):
            return kind, repr(value)
    return None


def is_set(owner: Any, name: str) -> bool:
    try:
        get_attribute(owner, name)
    except (AttributeError, ValueError):
        return False
    return True


def array_state(array: Any) -> tuple[Any, ...]:
    return array.shape, array.strides, array.dtype, array.tobytes("A")
