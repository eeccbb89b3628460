"""Whose code or object something is, and whether a step that uses it can be replayed.

Python code can be followed line by line. Code in C cannot, so it is listed here if its result depends
only on its arguments, and whatever is not listed makes the step run with its Python.
"""

import enum
import functools
import os
import types
from collections.abc import Callable
from typing import Any, NamedTuple

from torchyard_client.interpreter import importer
from torchyard_client.interpreter.origins import is_script_file, is_within


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Origin(enum.Enum):
    CORE = enum.auto()  # the client's tensor operations, which the recorder sees from below
    CLIENT = enum.auto()  # the rest of the client
    TORCH = enum.auto()  # PyTorch's Python code, and ours around it
    LIBRARY = enum.auto()
    SCRIPT = enum.auto()


_CORE = (
    "core",
    "compiled",
    "explaining",
    *(f"interpreter.{name}" for name in ("bytecode", "handlers", "origins")),
    *(f"transport.{name}" for name in ("catching", "errors", "session", "trace")),
    *(f"patches.{name}" for name in ("distributions", "gradients", "nn", "optim")),
)
_COMPILE = "torchyard_client.compiled.step"
_CORE_MODULES = tuple(f"torchyard_client.{name}" for name in _CORE)


class _Origins(dict[str, Origin]):
    def __missing__(self, path: str) -> Origin:
        self[path] = self._find(path)
        return self[path]

    def _find(self, path: str) -> Origin:
        for root in (importer.OURS, importer.torch_sources()):
            if is_within(path, root):
                module = path[len(root) + 1 :].replace(os.sep, ".")
                if module.startswith(("torch.", "torchvision.", "ui.", f"{_COMPILE}.")):
                    return Origin.TORCH
                if module.startswith("torchyard_client."):
                    return Origin.CORE if module.startswith(_CORE_MODULES) else Origin.CLIENT
                return Origin.LIBRARY
        return Origin.SCRIPT if is_script_file(path) and not path.startswith("<string>") else Origin.LIBRARY


origins = _Origins()


def is_clients_class(kind: type) -> bool:
    """Whether a class is part of our machinery. What `torch.compile` returns is not, since it holds the script's."""
    return str(kind.__module__).startswith("torchyard_client") and kind.__module__ != _COMPILE


def is_core_class(kind: type) -> bool:
    return str(kind.__module__).startswith(_CORE_MODULES)


_HEAP_TYPE = 1 << 9
_METHODS_IN_C = (types.WrapperDescriptorType, types.MethodDescriptorType)


def _is_written_in_python(kind: type) -> bool:
    return bool(kind.__flags__ & _HEAP_TYPE) and not any(
        isinstance(member, _METHODS_IN_C) and member.__objclass__ is kind for member in vars(kind).values()
    )


class ClassFacts(NamedTuple):
    base: type  # the first that is written in C
    in_python: list[type]
    namespace: Any
    members: list[str]  # its `__slots__`
    is_clients: bool  # some of its methods are not traced, so its objects are told apart by identity


def _describe_class(kind: type) -> ClassFacts:
    in_python = [each for each in kind.__mro__ if _is_written_in_python(each)]
    base = next(each for each in kind.__mro__ if each not in in_python and each.__name__ != "Generic")
    members = [(name, member) for each in in_python for name, member in each.__dict__.items()]
    return ClassFacts(
        base,
        in_python,
        kind.__dict__,
        [name for name, member in members if type(member) is types.MemberDescriptorType],
        any(
            type(member) is types.FunctionType and origins[member.__code__.co_filename] is Origin.CORE
            for _, member in members
        ),
    )


describe_class: Callable[[type], ClassFacts] = functools.lru_cache(maxsize=1024)(_describe_class)


_PURE_MODULES = words("""
    _abc _bisect _collections _functools _heapq _json _operator _regex _sre _string _struct _typing _warnings
    _weakref abc builtins cmath collections decimal functools itertools math numpy operator re types typing weakref
""")
# The attribute functions are watched under their own names while a step is recorded, and under no other.
_IMPURE_NAMES = words("""
    __import__ attrgetter breakpoint delattr dir eval exec fromfile getattr globals hasattr input memmap
    methodcaller open print setattr vars
""")
_CONSTANT_TYPES = words("""
    _ArrayFunctionDispatcher _tuplegetter classmethod_descriptor code date datetime Decimal GenericAlias
    getset_descriptor itemgetter member_descriptor method_descriptor object Pattern Struct timedelta TypeVar
    ufunc Union UnionType wrapper_descriptor
""")


def is_pure(module: Any, name: str) -> bool:
    """Whether a function or class in C does nothing but compute a result from its arguments, or change them."""
    module = str(module)
    known = module.partition(".")[0] in _PURE_MODULES and not module.startswith("numpy.random")
    # `inspect.signature` asks for the limit, to bound a loop.
    return (known and name not in _IMPURE_NAMES) or (module, name) == ("sys", "getrecursionlimit")


def is_constant(kind: type) -> bool:
    """Whether the objects of a class in C never change."""
    return kind.__name__ in _CONSTANT_TYPES


def use_of(value: Any) -> str:
    """What a step does that uses this, and after a semicolon what it could do instead."""
    named = isinstance(value, type | types.BuiltinFunctionType)
    subject = value if named else type(value)
    module, name = str(subject.__module__), subject.__name__
    if module in ("random", "_random"):
        return "draws from Python's `random`; use torch.rand or torch.randint"
    if module.startswith("numpy.random") or "RandomState" in str(getattr(value, "__qualname__", "")):
        return "draws from NumPy's generator; use torch.rand or torch.randint"
    if named:
        return f"uses `{name if module == 'builtins' else f'{module}.{name}'}`; do that between steps"
    if hasattr(subject, "__next__"):
        return "uses an iterator from outside the step; pass each batch as an argument"
    if module == "torchyard_client.stage.screen":
        return "uses `ui`; do that between steps"
    return f"uses a `{name}`, whose state cannot be checked; do that between steps"
