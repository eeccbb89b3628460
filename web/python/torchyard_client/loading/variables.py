"""The variables that a script's functions and classes keep outside any object: each worker has its own values."""

import dis
import functools
import os
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from torchyard_client.interpreter import importer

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


@functools.cache
def is_script_file(path: str) -> bool:
    ours = (os.path.dirname(os.__file__), importer.OURS, importer.layer)
    installed = "site-packages" in path or "dist-packages" in path or path.startswith("<frozen")
    return not installed and not path.startswith(tuple(os.path.join(folder, "") for folder in ours))


def is_scripts(thing: Any) -> bool:
    """Whether a function, class or module is the script's own, and not a library's."""
    if isinstance(thing, types.FunctionType):
        return is_script_file(thing.__code__.co_filename)
    module = thing if isinstance(thing, types.ModuleType) else sys.modules.get(thing.__module__)
    path = vars(module).get("__file__") if module else None
    return getattr(module, "__name__", "") == "__main__" or (path is not None and is_script_file(path))


@functools.lru_cache(4096)
def _names_in(code: types.CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals that it or the functions within it use, and every name that they use."""
    used = {each.argval for each in dis.get_instructions(code) if each.opname.endswith("_GLOBAL")}
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    return (
        frozenset(used.union(*(names for names, _ in inner))),
        frozenset(code.co_names).union(*(names for _, names in inner)),
    )


@functools.lru_cache(4096)
def imports_numpy(code: types.CodeType) -> bool:
    names = (each.argval for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME")
    return any(name.partition(".")[0] == "numpy" for name in names)


def of_code(code: types.CodeType, namespace: dict[str, Any]) -> Iterator[Variable]:
    used, attributes = _names_in(code)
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
