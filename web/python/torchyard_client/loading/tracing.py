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


class _Index(_Opaque):
    """The sample's index, plus a constant."""

    __slots__ = ("offset",)

    def __init__(self, offset: int) -> None:
        self.offset = offset

    def __add__(self, more: Any) -> "_Index":
        if type(more) is not int or more < 0:
            raise TypeError
        return _Index(self.offset + more)


def _basic(parts: Any) -> tuple[Any, ...]:
    """An index into a sample, as one into its batch."""
    bounds = [(part.start, part.stop, part.step) if type(part) is slice else (part,) for part in parts]
    if not all(type(each) in (int, type(None), type(...)) for group in bounds for each in group):
        raise TypeError
    return (slice(None), *parts)


class Row(_Opaque):
    """`column[index]`, and the methods to call on a batch of them to do what was done to each."""

    __slots__ = ("calls", "column")

    def __init__(self, column: Any, calls: tuple[tuple[str, Any], ...] = ()) -> None:
        self.column, self.calls = column, calls

    def _then(self, method: str, *args: Any) -> "Row":
        if not isinstance(self.column, Handle):
            raise TypeError
        return Row(self.column, (*self.calls, (method, args)))

    def __getitem__(self, index: Any) -> "Row":
        return self._then("__getitem__", _basic(index if type(index) is tuple else (index,)))

    def unsqueeze(self, dim: int) -> "Row":
        return self._then("unsqueeze", dim + 1 if dim >= 0 else dim)

    def reshape(self, *shape: int) -> "Row":
        if not shape or any(type(size) is not int for size in shape):
            raise TypeError
        return self._then("unsqueeze", 1)._then("flatten", 1)._then("unflatten", 1, shape)

    view = reshape


def _elementwise(method: str) -> Any:
    def record(row: Row, *args: Any) -> Row:
        if any(type(arg) not in (int, float) for arg in args):
            raise TypeError
        return row._then(method, *args)

    return record


for _method in _ELEMENTWISE:
    setattr(Row, _method, _elementwise(_method))


class _Column(_Opaque):
    __slots__ = ("_values",)

    def __init__(self, values: Any) -> None:
        self._values = values

    def __getitem__(self, index: Any) -> Row:
        first, *rest = index if type(index) is tuple else (index,)
        values = self._values[_basic(rest)] if rest else self._values
        if type(first) is _Index and not (first.offset and type(values) is list):
            return Row(values[first.offset :] if first.offset else values)
        if type(first) is not slice or first.step is not None or not isinstance(values, Handle):
            raise TypeError
        # `values[index : index + length]` is a row of the view that holds every such window.
        start, length = first.start.offset, first.stop.offset - first.start.offset
        tensor: Any = values
        return Row(tensor[start:].unfold(0, length, 1).movedim(-1, 1))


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
        return isolated(_Self(dataset), _Index(0))
    except Exception:
        return None
