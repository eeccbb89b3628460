"""The variables that a script's functions and classes keep outside any object: each worker has its own values."""

import functools
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from torchyard_client.interpreter.bytecode import names_within
from torchyard_client.interpreter.origins import is_scripts

UNSET: Any = object()
_WRAPPERS = (staticmethod, classmethod, property, functools.cached_property)


class Variable(NamedTuple):
    home: Any  # a function's globals, or an object with attributes, such as a class or a cell
    name: str

    def get(self) -> Any:
        if type(self.home) is dict:
            return self.home.get(self.name, UNSET)
        if isinstance(self.home, type):
            return vars(self.home).get(self.name, UNSET)
        try:
            return getattr(self.home, self.name)
        except ValueError:  # an empty cell
            return UNSET

    def exchange(self, value: Any) -> Any:
        before = self.get()
        if value is before:
            return before
        if type(self.home) is dict:
            self.home.pop(self.name) if value is UNSET else self.home.update({self.name: value})
        elif value is UNSET:
            delattr(self.home, self.name)
        else:
            setattr(self.home, self.name, value)
        return before


def of_code(code: types.CodeType, namespace: dict[str, Any]) -> Iterator[Variable]:
    used, attributes = names_within(code)
    waiting, seen = [(namespace, used)], set()
    while waiting:
        namespace, names = waiting.pop()
        for name in names:
            value = namespace.get(name, UNSET)
            if isinstance(value, types.ModuleType):
                if value not in seen and is_scripts(value):
                    seen.add(value)
                    waiting.append((vars(value), attributes))
            elif not name.startswith("__"):
                yield Variable(namespace, name)


def of_function(function: types.FunctionType) -> Iterator[Variable]:
    yield from (Variable(cell, "cell_contents") for cell in function.__closure__ or ())
    yield from of_code(function.__code__, function.__globals__)
    yield from (Variable(function, name) for name in ("__defaults__", "__kwdefaults__", *vars(function)))


def of_class(kind: type) -> tuple[list[Variable], list[Any]]:
    """Its variables, and the functions and bases that may have more."""
    variables, code = [], list[Any](kind.__bases__)
    for name, value in vars(kind).items():
        if isinstance(value, _WRAPPERS):
            code += [getattr(value, part, None) for part in ("__func__", "fget", "fset", "func")]
        elif isinstance(value, types.FunctionType):
            code.append(value)
        elif (callable(value) or not name.startswith(("__", "_abc_"))) and not isinstance(
            value, types.MemberDescriptorType
        ):
            variables.append(Variable(kind, name))
    return variables, code
