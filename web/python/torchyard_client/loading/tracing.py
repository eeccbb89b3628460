"""Finds out whether a data set's `__getitem__` does nothing but pick rows, as `self.x[i], self.y[i]` does.

Its code is run with stand-ins for `self` and the index, and with no globals or builtins. It can then reach
nothing that it could change, and anything other than picking rows raises.
"""

import types
from typing import Any, NoReturn

from torchyard_client.core.creation import is_array
from torchyard_client.core.handle import Handle

# On a tensor, each of these gives the same for a batch as for its samples one by one.
_ELEMENTWISE = ("float", "double", "long", "clone", "__add__", "__sub__", "__mul__", "__truediv__")
_SETTINGS = (type(None), bool, int, float, str)


class _Opaque:
    """Stands for a value, and so must not be compared or tested."""

    __slots__ = ()

    def _refuse(self, *_: Any) -> NoReturn:
        raise TypeError

    __bool__ = __eq__ = __ne__ = __hash__ = __iter__ = __repr__ = _refuse


_INDEX = _Opaque()


class Row(_Opaque):
    """`column[index]`, and the methods then called on it."""

    __slots__ = ("calls", "column")

    def __init__(self, column: Any, calls: tuple[tuple[str, Any], ...] = ()) -> None:
        self.column, self.calls = column, calls


def _recorder(method: str) -> Any:
    def record(row: Row, *args: Any) -> Row:
        if not isinstance(row.column, Handle) or any(type(arg) not in (int, float) for arg in args):
            raise TypeError
        return Row(row.column, (*row.calls, (method, args)))

    return record


for _method in _ELEMENTWISE:
    setattr(Row, _method, _recorder(_method))


class _Column(_Opaque):
    __slots__ = ("_values",)

    def __init__(self, values: Any) -> None:
        self._values = values

    def __getitem__(self, index: Any) -> Row:
        if index is _INDEX:
            return Row(self._values)
        first, *rest = index
        basic = all(type(part) in (int, slice, type(...), type(None)) for part in rest)
        if first is not _INDEX or not basic or type(index) is not tuple or type(self._values) is list:
            raise TypeError
        return Row(self._values[(slice(None), *rest)])


class _Self(_Opaque):
    __slots__ = ("_dataset",)

    def __init__(self, dataset: Any) -> None:
        object.__setattr__(self, "_dataset", dataset)

    __setattr__ = __delattr__ = _Opaque._refuse

    def __getattribute__(self, name: str) -> Any:
        dataset = object.__getattribute__(self, "_dataset")
        if hasattr(type(dataset), name):  # a method or a property, which may do anything
            raise TypeError
        value = vars(dataset)[name]
        if type(value) in _SETTINGS:
            return value
        if (
            isinstance(value, Handle)
            or type(value) is list
            or (is_array(value) and type(value).__name__ == "ndarray")
        ):
            return _Column(value)
        raise TypeError


def trace(getitem: Any, dataset: Any) -> Any:
    """The sample, made of `Row`s, or None if the function does anything else."""
    if type(getitem) is not types.FunctionType or getitem.__closure__ or getitem.__code__.co_exceptiontable:
        return None
    isolated = types.FunctionType(getitem.__code__, {"__builtins__": {}})
    try:
        return isolated(_Self(dataset), _INDEX)
    except Exception:
        return None
